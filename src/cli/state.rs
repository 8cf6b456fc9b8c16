//! `conatus export` and `conatus import`

use std::io::BufWriter;
use std::path::PathBuf;
use std::process::ExitCode;

use anstream::println;

use super::Exit;
use crate::{Error, Store};

#[derive(clap::Args)]
pub struct Export {
    /// The data folder of a deployment that is not running
    #[arg(value_name = "DIR")]
    folder: PathBuf,
}

impl Export {
    pub fn run(self) -> Exit {
        if !Store::exists(&self.folder) {
            let folder = self.folder.display();
            return Err(
                format!("there is no store in {folder}; `run` logs where it keeps one").into()
            );
        }
        Store::open(&self.folder)?.export(BufWriter::new(std::io::stdout().lock()))?;
        Ok(ExitCode::SUCCESS)
    }
}

#[derive(clap::Args)]
pub struct Import {
    /// What `conatus export` wrote
    file: PathBuf,
    /// A data folder that is new, or holds no state
    #[arg(value_name = "DIR")]
    folder: PathBuf,
}

impl Import {
    pub fn run(self) -> Exit {
        let Self { file, folder } = self;
        let json = std::fs::read_to_string(&file)
            .map_err(|source| Error::Unreadable { path: file.clone(), source })?;
        Store::open(&folder)?.import(&json)?;
        println!("imported {}; use it with `--data {}`", file.display(), folder.display());
        Ok(ExitCode::SUCCESS)
    }
}
