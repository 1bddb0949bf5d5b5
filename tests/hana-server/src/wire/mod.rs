//! HANA's wire protocol, as far as hdbconnect and SAP's `hdb` use it.

mod connection;
mod decode;
mod encode;
mod lob;
mod login;
mod message;
mod metadata;
mod statements;
pub(crate) mod tls;

pub(crate) use connection::serve;
pub(crate) use encode::{Format, encode};
pub(crate) use login::Account;
