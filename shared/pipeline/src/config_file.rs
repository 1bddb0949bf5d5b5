//! Reads `erplake.toml`, from a disk or a bucket.

use erplake_model::config::Config;
use erplake_model::{Access, Error, Location, Result};
use erplake_store::Store;

/// Relative locations in the file start at its folder.
pub fn read_config(file: &Location) -> Result<Config> {
    let unreadable = |cause: &str| Error::config(format!("cannot read the configuration: {cause}"));
    let read = || {
        let (folder, name) = file.split().ok_or_else(|| unreadable("this names no file"))?;
        let bytes = match file {
            Location::Folder(path) => std::fs::read(path).map_err(|error| unreadable(&error.to_string()))?,
            Location::Bucket { .. } => {
                let bytes = Store::open(&folder, &Access::default())?.get(&name)?;
                bytes.ok_or_else(|| unreadable("there is no such object").advise("Upload erplake.toml there"))?.into()
            }
        };
        // UTF-16 without a byte order mark can pass for UTF-8, but for its zeros.
        let text = String::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
        Config::parse(&text.ok_or_else(|| Error::config("the file is not UTF-8").advise("Save it as UTF-8"))?, &folder)
    };
    read().map_err(|error| error.in_file(file.to_string()))
}
