//! What a failover leaves in the log.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use hadoop_conf::Configuration;
use hadoop_rpc::{Identity, Token};
use store::{Store, Uri};
use store_webhdfs::WebHdfsStore;

/// Answers each request that carries a token with this exception, and returns the server's address.
fn serve(exception: &'static str) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let head: String =
                BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
            assert!(head.contains("delegation="), "{head}");
            let body = format!(r#"{{"RemoteException":{{"exception":"{exception}"}}}}"#);
            write!(stream, "HTTP/1.1 403 X\r\nConnection: close\r\n\r\n{body}").unwrap();
        }
    });
    address
}

#[tokio::test]
async fn a_failover_is_one_line_with_path_peer_and_cause_and_without_the_token() {
    let log = tempfile::NamedTempFile::new().unwrap();
    let subscriber = tracing_subscriber::fmt().with_writer(log.reopen().unwrap()).without_time().with_target(false);
    let _logging = tracing::subscriber::set_default(subscriber.finish());
    let (standby, active) = (serve("StandbyException"), serve("FileNotFoundException"));
    let mut conf = Configuration::default();
    conf.set("dfs.ha.namenodes.ns", "one,two");
    conf.set("dfs.namenode.http-address.ns.one", &standby);
    conf.set("dfs.namenode.http-address.ns.two", &active);
    let token = Some(Token {
        kind: "WEBHDFS delegation".into(),
        service: "ha-webhdfs:ns".into(),
        password: b"secret".into(),
        ..Token::default()
    });
    let store =
        WebHdfsStore::new(&Uri::parse("webhdfs://ns").unwrap(), &conf, Identity { user: "me".into(), token }).unwrap();
    for path in ["/a b", "/goes/well"] {
        assert_eq!(store.stat(path).await.unwrap(), None);
    }
    let expected = format!("WARN try 1 of GETFILESTATUS /a b failed at {standby}, trying {active}: StandbyException");
    assert_eq!(std::fs::read_to_string(log.path()).unwrap().trim(), expected);
}
