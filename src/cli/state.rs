//! `conatus export` and `conatus import`

use std::io::BufWriter;
use std::path::PathBuf;
use std::process::ExitCode;

use anstream::println;

use super::{Exit, cluster};
use crate::service::Deployment;
use crate::{Error, Store};

#[derive(clap::Args)]
pub struct Export {
    /// The data folder of a deployment that is not running; with --nats, the deployment's file
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    #[command(flatten)]
    cluster: cluster::Options,
}

impl Export {
    pub fn run(self) -> Exit {
        if let Some(settings) = self.cluster.settings(&self.folder)? {
            let layout = Deployment::load(&self.folder)?.layout(&settings);
            crate::cluster::gather(&settings, &layout)?
                .export(BufWriter::new(std::io::stdout().lock()))?;
            return Ok(ExitCode::SUCCESS);
        }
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
    /// A data folder that is new, or holds no state; with --nats, the deployment's file
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    #[command(flatten)]
    cluster: cluster::Options,
}

impl Import {
    pub fn run(self) -> Exit {
        let Self { file, folder, cluster } = self;
        let json = std::fs::read_to_string(&file)
            .map_err(|source| Error::Unreadable { path: file.clone(), source })?;
        if let Some(settings) = cluster.settings(&folder)? {
            let layout = Deployment::load(&folder)?.layout(&settings);
            crate::cluster::scatter(&settings, &layout, &json)?;
            println!("imported {} into the cluster `{}`", file.display(), settings.name);
            return Ok(ExitCode::SUCCESS);
        }
        Store::open(&folder)?.import(&json)?;
        println!("imported {}; use it with `--data {}`", file.display(), folder.display());
        Ok(ExitCode::SUCCESS)
    }
}
