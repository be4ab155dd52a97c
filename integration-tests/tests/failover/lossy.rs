//! A relay to an RPC server that loses the answer to the first call of certain methods, and the connection with it.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use integration_tests::cluster::HOST;

const PREAMBLE_BYTES: u64 = 7;

pub struct LossyRelay {
    pub address: String,
    waiting: Arc<Mutex<Vec<&'static str>>>,
}

impl LossyRelay {
    /// `on_loss` runs when the server has answered, before the client learns that the connection is gone.
    pub fn start(port: u16, methods: &[&'static str], on_loss: impl Fn() + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind((HOST, 0)).unwrap();
        let relay = LossyRelay {
            address: listener.local_addr().unwrap().to_string(),
            waiting: Mutex::new(methods.into()).into(),
        };
        let (waiting, on_loss) = (relay.waiting.clone(), Arc::new(on_loss));
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let (waiting, on_loss) = (waiting.clone(), on_loss.clone());
                thread::spawn(move || serve(&client, &TcpStream::connect((HOST, port))?, &waiting, &*on_loss));
            }
        });
        relay
    }

    /// The methods whose answer was to be lost, but that were never called.
    pub fn unused(&self) -> Vec<&'static str> {
        self.waiting.lock().unwrap().clone()
    }
}

/// Relays one call at a time, so that an answer always belongs to the last call.
fn serve(
    mut client: &TcpStream,
    mut server: &TcpStream,
    waiting: &Mutex<Vec<&str>>,
    on_loss: &dyn Fn(),
) -> io::Result<()> {
    client.set_nodelay(true).and(server.set_nodelay(true))?;
    io::copy(&mut client.take(PREAMBLE_BYTES), &mut server)?;
    let context = read_frame(client)?;
    server.write_all(&context)?;
    loop {
        let call = read_frame(client)?;
        server.write_all(&call)?;
        let answer = read_frame(server)?;
        // The method's name is the first field of its header.
        let is_called = |method: &&str| {
            let field = [&[0x0a, method.len() as u8], method.as_bytes()].concat();
            call.windows(field.len()).any(|window| window == field)
        };
        if waiting.lock().unwrap().extract_if(.., |method| is_called(method)).count() > 0 {
            on_loss();
            return client.shutdown(Shutdown::Both);
        }
        client.write_all(&answer)?;
    }
}

fn read_frame(mut stream: &TcpStream) -> io::Result<Vec<u8>> {
    let mut length = [0; 4];
    stream.read_exact(&mut length)?;
    let mut body = vec![0; u32::from_be_bytes(length) as usize];
    stream.read_exact(&mut body)?;
    Ok([&length[..], &body].concat())
}
