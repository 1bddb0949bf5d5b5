//! Reads `erplake.toml`, from a disk or a bucket.

use erplake_model::config::Config;
use erplake_model::{Access, Error, Location, Result, text_of_file};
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
        Config::parse(text_of_file(&bytes)?, &folder)
    };
    read().map_err(|error| error.in_file(file.to_string()))
}
