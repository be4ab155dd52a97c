//! A relay that drops idle connections. A token is checked only on connecting, so its expiry would go unnoticed.

use std::io;
use std::net::{Shutdown, TcpListener, TcpStream};
use std::thread;
use std::time::Duration;

use integration_tests::cluster::HOST;

const IDLE_LIMIT: Duration = Duration::from_secs(5);

/// Another URI for a file system, behind a relay that drops idle connections as a firewall does.
pub fn forgetful(file_system: &'static str) -> String {
    let listener = TcpListener::bind((HOST, 0)).unwrap();
    let uri = format!("hdfs://localhost:{}", listener.local_addr().unwrap().port());
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            thread::spawn(move || relay(&client, &TcpStream::connect(file_system.trim_start_matches("hdfs://"))?));
        }
    });
    uri
}

fn relay(client: &TcpStream, server: &TcpStream) -> io::Result<()> {
    client.set_read_timeout(Some(IDLE_LIMIT))?;
    let pass = |mut from: &TcpStream, mut to: &TcpStream| {
        io::copy(&mut from, &mut to).ok();
        to.shutdown(Shutdown::Both)
    };
    thread::scope(|scope| {
        scope.spawn(|| pass(server, client));
        pass(client, server)
    })
}
