//! Replies that must not pass for a success or an outage.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use hadoop_conf::Configuration;
use store::{ErrorKind, NewFile, Store, Uri};

use super::WebHdfsStore;

/// A store whose server gives every request this status line and these headers.
fn store_answering(reply: &'static str) -> WebHdfsStore {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let uri = Uri::parse(&format!("webhdfs://{}", listener.local_addr().unwrap())).unwrap();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).for_each(drop);
            write!(stream, "HTTP/1.1 {reply}\r\nConnection: close\r\n\r\n").unwrap();
        }
    });
    WebHdfsStore::new(&uri, &Configuration::default(), "me").unwrap()
}

#[tokio::test]
async fn a_datanode_that_redirects_has_not_created_the_file() {
    let store = store_answering("307 Temporary Redirect\r\nLocation: /elsewhere");
    let error = store.create("/f", &NewFile::default()).await.err().unwrap();
    assert!(error.message.ends_with("it redirected once more"), "{error}");
}

#[tokio::test]
async fn a_server_that_demands_a_login_shuts_the_client_out() {
    let error = store_answering("401 Unauthorized").stat("/f").await.unwrap_err();
    assert!(error.kind == ErrorKind::Unreachable && error.is_shut_out, "{error}");
}
