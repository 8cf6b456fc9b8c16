//! `conatus world`

use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::ExitCode;

use anstream::println;

use super::Exit;
use crate::service::{Deployment, LinkServer, ServedWorld, listen_address};
use crate::{Builder, Runtime, WorldCatalog};

#[derive(clap::Args)]
pub struct Options {
    /// The deployment whose world to serve
    file: PathBuf,
    /// The address to listen on. Off loopback it needs a token
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:9471", value_parser = listen_address)]
    listen: SocketAddr,
    /// Seed the world's randomness
    #[arg(long)]
    seed: Option<u64>,
    /// Holds the token that agents must send, unless CONATUS_LINK_TOKEN does
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
}

impl Options {
    pub fn run(self, catalog: &WorldCatalog) -> Exit {
        let deployment = Deployment::load(&self.file, catalog)?;
        if deployment.worlds.iter().any(|world| world.kind == "link") {
            let file = self.file.display();
            return Err(format!("the world of {file} is another program: start that").into());
        }
        let server = LinkServer::bind(self.listen, self.token_file.as_deref())?;
        let (address, builder) =
            (server.address, self.seed.into_iter().fold(Runtime::builder(), Builder::seed));
        let served = ServedWorld::start(&deployment, server, builder)?;
        tracing::info!("serving the world; run its agents with --link {address}");
        let record = served.wait()?;
        if deployment.worlds.iter().any(|world| world.settings.ends()) {
            record.metrics.iter().for_each(|(name, value)| println!("{name} {value}"));
        }
        Ok(ExitCode::SUCCESS)
    }
}
