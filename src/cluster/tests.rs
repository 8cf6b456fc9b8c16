//! The log against a real server.

use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use super::Settings;
use super::log::{Log, replay};
use super::nats::{MAX_PART_BYTES, Nats};
use crate::store::{Key, Section, Writes};

struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

fn put(item: u8, value: Vec<u8>) -> Writes {
    [(Key { owner: "agent".into(), section: Section::World, item: vec![item] }, Some(value))].into()
}

#[test]
#[ignore = "needs nats-server"]
fn a_log_refuses_a_stale_owner_and_keeps_all_through_compaction() {
    let folder = tempfile::tempdir().unwrap();
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let mut command = Command::new("nats-server");
    command.args(["-js", "-a", "127.0.0.1", "-p", &address.port().to_string(), "-sd"]);
    let _server = Server(command.arg(folder.path()).stderr(Stdio::null()).spawn().unwrap());
    let mut looks = (0..600).inspect(|_| std::thread::sleep(Duration::from_millis(50)));
    assert!(looks.any(|_| TcpStream::connect(address).is_ok()));
    let (servers, name) = (vec![address.to_string()], "log".into());
    let settings = Settings {
        servers,
        name,
        together: false,
        credentials: None,
        authority: None,
        identity: None,
    };
    let (nats, threads) = Nats::connect(&settings, false).unwrap();
    threads.block_on(async {
        let neighbour = Log::claim(&nats, 1, 1).await.unwrap();
        neighbour.write(put(0, vec![9])).await.unwrap();
        let old = Log::claim(&nats, 0, 1).await.unwrap();
        for item in 0..200 {
            old.write(put(item % 150, vec![item])).await.unwrap();
        }
        assert!(nats.state.get_info().await.unwrap().state.messages < 100);
        old.write(put(255, vec![7; MAX_PART_BYTES + 1])).await.unwrap();

        let new = Log::claim(&nats, 0, 2).await.unwrap();
        old.write(put(0, vec![0])).await.unwrap_err();
        assert!(Log::claim(&nats, 0, 1).await.is_err());
        assert!(replay(&nats, 0, u64::MAX).await.is_err());
        assert_eq!(new.image.contents().len(), 151);
        assert!(new.image.contents() == old.image.contents());
        assert!(replay(&nats, 0, 0).await.unwrap().0.contents() == new.image.contents());
        assert_eq!(replay(&nats, 1, 0).await.unwrap().0.contents(), put(0, vec![9]));
    });
}
