//! What a DataNode may send.

use std::io::Write;
use std::net::{Shutdown, TcpListener};
use std::thread;

use hadoop_conf::Configuration;
use prost::Message;
use store::{Chunking, CrcKind, Result};

use crate::connection::Connection;
use crate::datanode::{DataNodes, Operation};
use crate::protection::Handshake;
use crate::proto::{Node, OperationReply, PacketHeader};
use crate::{Settings, packet};

const CHUNKING: Chunking = Chunking { kind: CrcKind::Crc32c, bytes_per_crc: 16 };

fn sample(data: &[u8], offset: i64) -> Vec<u8> {
    let header = PacketHeader { offset, sequence: 1, is_last: data.is_empty(), data_len: data.len() as i32 };
    let sums: Vec<u8> = CHUNKING.crcs(data).flatten().collect();
    [&packet::head(&header, sums.len()), &sums, data].concat()
}

/// A connection whose peer sends nothing more, so that all input comes from its buffer.
async fn finished_connection() -> Connection {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut node = Node::default();
    (node.id.ip, node.id.transfer_port) = ("127.0.0.1".into(), listener.local_addr().unwrap().port().into());
    thread::spawn(move || {
        let (mut stream, _) = listener.accept()?;
        stream.write_all(&OperationReply::default().encode_length_delimited_to_vec())?;
        stream.shutdown(Shutdown::Write)?;
        std::io::copy(&mut stream, &mut std::io::sink())
    });
    let nodes = DataNodes::new(&Settings::from_conf(&Configuration::default()).unwrap());
    nodes.start(&Handshake::Plain, &node, Operation::ReadBlock, &()).await.unwrap().0
}

async fn read_block(connection: &mut Connection) -> Result<usize> {
    connection.receive::<OperationReply>().await?.check()?;
    let mut bytes = 0;
    loop {
        match packet::receive(connection, Some(CHUNKING)).await? {
            (header, _) if header.is_last => return Ok(bytes),
            (_, packet) => bytes += packet.data.len(),
        }
    }
}

#[test]
fn fuzz_packets() {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let mut connection = runtime.block_on(finished_connection());
    let reply = OperationReply::default().encode_length_delimited_to_vec();
    let block = |offset| [&reply[..], &sample(&[7; 40], offset), &sample(b"", offset)].concat();
    fuzzer::fuzz(&[block(0), block(i64::MAX)], |bytes| {
        connection.buffer = bytes.into();
        runtime.block_on(read_block(&mut connection))
    });
}
