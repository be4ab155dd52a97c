//! What is special to viewfs.

use store::{ErrorKind, NewFile};

use crate::fixture::{Fixture, assert_fails};

const LINKS: [(&str, &str); 2] =
    [("fs.viewfs.mounttable.default.link./data/a", "{a}"), ("fs.viewfs.mounttable.default.link./data/b", "{b}")];

#[tokio::test]
async fn internal_directories_list_their_mounts_and_are_read_only() {
    let fixture = Fixture::new("viewfs:///", &LINKS);
    let store = &fixture.store;
    assert_eq!(fixture.names_in("").await, ["data"]);
    assert_eq!(fixture.names_in("data").await, ["a", "b"]);
    assert_eq!(fixture.stat("data").await.mode, 0o555);
    assert_eq!(store.stat("/elsewhere").await.unwrap(), None);
    fixture.mkdir("data").await;
    assert_fails(store.list("/elsewhere", None).await, ErrorKind::NotFound, "");
    assert_fails(store.create("/data/f", &NewFile::default()).await, ErrorKind::PermissionDenied, "read-only");
    assert_fails(store.make_directory("/new", None).await, ErrorKind::PermissionDenied, "read-only");
    assert_fails(store.set_mode("/data", 0o777).await, ErrorKind::PermissionDenied, "read-only");
    for path in ["/", "/data", "/data/a"] {
        assert_fails(store.delete(path).await, ErrorKind::PermissionDenied, "read-only");
    }
}

#[tokio::test]
async fn a_path_stays_on_its_mount() {
    let fixture = Fixture::new("viewfs:///data", &LINKS);
    fixture.write("b/f", b"on b").await;
    assert_eq!(fixture.sandbox.read("b/f"), b"on b");
    let canonical = async |name| fixture.store.canonical(&fixture.root.join(name)).await.unwrap().to_string();
    assert_eq!(canonical("b/new").await, fixture.sandbox.expand("{b}/new"));
    assert_eq!(canonical("").await, "viewfs:/data");
    let across = fixture.store.rename("/data/b/f", "/data/a/f", false).await;
    assert_fails(across, ErrorKind::Refused, "different viewfs mounts");
}

#[tokio::test]
async fn the_fallback_shows_wherever_no_mount_hides_it() {
    let settings = [LINKS[0], ("fs.viewfs.mounttable.default.linkFallback", "file:{local}")];
    let fixture = Fixture::new("viewfs:///", &settings);
    fixture.write("top", b"").await;
    fixture.write("data/beside", b"").await;
    std::fs::write(fixture.sandbox.local_dir().join("data/a"), "hidden").unwrap();
    assert_eq!(fixture.names_in("").await, ["data", "top"]);
    assert_eq!(fixture.names_in("data").await, ["a", "beside"]);
    assert!(fixture.stat("data/a").await.is_directory);
    assert_fails(fixture.store.delete("/data").await, ErrorKind::PermissionDenied, "read-only");
}
