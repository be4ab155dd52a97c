//! What is special to viewfs.

use store::{Attribute, ErrorKind, Kind, ListOptions, Location, NewFile, Stores, Uri};

use crate::fixture::{Backends, Fixture, assert_fails, fill};

const LINKS: [(&str, &str); 2] =
    [("fs.viewfs.mounttable.default.link./data/a", "{a}"), ("fs.viewfs.mounttable.default.link./data/b", "{b}")];

fn at(fixture: &Fixture, path: &str) -> Location {
    fixture.stores.locate(&fixture.location.uri.with_path(path)).unwrap()
}

#[tokio::test]
async fn internal_directories_list_their_mounts_and_are_read_only() {
    let fixture = Fixture::new("viewfs:///", &LINKS);
    let at = |path| at(&fixture, path);
    assert_eq!(fixture.names_in("").await, ["data"]);
    assert_eq!(fixture.names_in("data").await, ["a", "b"]);
    assert_eq!(fixture.stat("data").await.mode, 0o555);
    assert_eq!(at("/elsewhere").stat().await.unwrap(), None);
    fixture.mkdir("data").await;
    assert_fails(at("/elsewhere").list(ListOptions::default()).await, ErrorKind::NotFound, "");
    assert_fails(at("/data/f").create(&NewFile::default()).await, ErrorKind::PermissionDenied, "read-only");
    assert_fails(at("/new").make_directory(None).await, ErrorKind::PermissionDenied, "read-only");
    assert_fails(at("/data").set(Attribute::Mode(0o777)).await, ErrorKind::PermissionDenied, "read-only");
}

#[tokio::test]
async fn a_mount_point_is_neither_deleted_nor_replaced_however_it_is_reached() {
    let fixture = Fixture::new("viewfs:///", &LINKS);
    let at = |path| at(&fixture, path);
    fixture.sandbox.write("a/d/f", "kept");
    let (other, overwriting) = (at("/data/a/d"), NewFile { overwrite: true, ..NewFile::default() });
    for fixed in [at("/"), at("/data"), at("/data/a"), other.parent(), other.parent().parent()] {
        assert_fails(fixed.delete(Kind::Directory).await, ErrorKind::PermissionDenied, "read-only");
        assert_fails(fixed.create(&overwriting).await, ErrorKind::PermissionDenied, "read-only");
        assert!(fixed.rename(&other.join("moved"), false).await.is_err());
        assert!(other.rename(&fixed, true).await.is_err());
    }
    assert_eq!(fixture.sandbox.read("a/d/f"), b"kept");
}

#[tokio::test]
async fn a_path_stays_on_its_mount() {
    let fixture = Fixture::new("viewfs:///data", &LINKS);
    let at = |path| at(&fixture, path);
    fill(at("/data/b/f").create(&NewFile::default()).await.unwrap(), b"on b").await.unwrap();
    assert_eq!(fixture.sandbox.read("b/f"), b"on b");
    assert_eq!(at("/data/b/new").canonical().await.unwrap().to_string(), fixture.sandbox.expand("{b}/new"));
    assert_eq!(at("/data").canonical().await.unwrap().to_string(), "viewfs:/data");
    assert_fails(at("/data/b/f").rename(&at("/data/a/f"), false).await, ErrorKind::Refused, "different file systems");
}

#[tokio::test]
async fn the_fallback_shows_wherever_no_mount_hides_it() {
    let settings = [LINKS[0], ("fs.viewfs.mounttable.default.linkFallback", "file:{local}")];
    let fixture = Fixture::new("viewfs:///", &settings);
    for path in ["/top", "/data/beside"] {
        fill(at(&fixture, path).create(&NewFile::default()).await.unwrap(), b"").await.unwrap();
    }
    std::fs::write(fixture.sandbox.local_dir().join("data/a"), "hidden").unwrap();
    assert_eq!(fixture.names_in("").await, ["data", "top"]);
    assert_eq!(fixture.names_in("data").await, ["a", "beside"]);
    assert!(fixture.stat("data/a").await.is_directory);
    assert_fails(at(&fixture, "/data").delete(Kind::Directory).await, ErrorKind::PermissionDenied, "read-only");
}

const OVERLOADING: [&str; 2] =
    ["org.apache.hadoop.fs.viewfs.ViewFileSystemOverloadScheme", "org.apache.hadoop.hdfs.ViewDistributedFileSystem"];

#[tokio::test]
async fn a_mount_table_behind_hdfs_is_followed_once() {
    for class in OVERLOADING {
        let settings = [
            ("fs.hdfs.impl", class),
            ("dfs.namenode.rpc-address.ns", "127.0.0.1:8020"),
            ("fs.viewfs.mounttable.ns.link./data", "{b}"),
            ("fs.viewfs.mounttable.ns.linkFallback", "hdfs://ns{root}"),
        ];
        let fixture = Fixture::new("hdfs://ns:8020/", &settings);
        for path in ["/data/f", "/other"] {
            fill(at(&fixture, path).create(&NewFile::default()).await.unwrap(), path.as_bytes()).await.unwrap();
            let real = at(&fixture, path).canonical().await.unwrap();
            assert_eq!(fixture.stores.locate(&real).unwrap().read_all(100).await.unwrap(), path.as_bytes());
        }
        assert_eq!([fixture.sandbox.read("b/f"), fixture.sandbox.read("a/other")], [&b"/data/f"[..], b"/other"]);
        assert_eq!(fixture.names_in("").await, ["data", "other"]);
    }
}

#[test]
fn a_mount_table_that_cannot_be_followed_is_refused_by_name() {
    let (hdfs, link) = (("fs.hdfs.impl", OVERLOADING[0]), ("fs.viewfs.mounttable.ns.link./data", "file:///data"));
    for (uri, settings, cause) in [
        ("hdfs://ns", &[hdfs, ("fs.viewfs.mounttable.path", "/tables")][..], "fs.viewfs.mounttable.path"),
        ("s3a://ns", &[("fs.s3a.impl", OVERLOADING[0]), link], "fs.s3a.impl"),
        ("viewfs://outer", &[hdfs, link, ("fs.viewfs.mounttable.outer.link./d", "hdfs://ns/data")], "mount table ns"),
    ] {
        assert_fails(Backends::with(settings).get(&Uri::parse(uri).unwrap()), ErrorKind::Refused, cause);
    }
}
