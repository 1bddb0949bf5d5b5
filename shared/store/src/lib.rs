//! Folders and cloud object stores behind one blocking interface.
