//! The name space: listing, directories, renames and deletes, and how each fails.

use futures::{StreamExt, stream};
use store::{Attribute, ErrorKind, Kind, ListOptions, NewFile};

use crate::fixture::{Fixture, assert_fails};

mod everywhere {
    use super::*;

    crate::check!([keeps_odd_names, deletes, finds_nothing_below_a_file]
        on local, hdfs, striped, webhdfs, viewfs, s3, seaweed, gcs, azure, named_bucket,
        memory_local, memory_hdfs, memory_s3);
}

mod but_on_seaweed_and_azure {
    use super::*;

    crate::check!([keeps_a_backslash] on local, hdfs, webhdfs, viewfs, s3, gcs, memory_local, memory_hdfs, memory_s3);
}

mod on_file_systems {
    use super::*;

    crate::check!([renames, tells_what_is_in_the_way]
        on local, hdfs, striped, webhdfs, viewfs, memory_local, memory_hdfs);
}

mod when_large {
    use super::*;

    crate::check!([finds_children_across_pages]
        on local, hdfs, webhdfs, viewfs, s3, seaweed, gcs, azure, named_bucket, memory_local, memory_hdfs, memory_s3);
}

async fn keeps_odd_names(fixture: &Fixture) {
    keeps(
        fixture,
        &["a b", "a+b", "100%", "%2B%20", "é", "e\u{301}", "日本語😀", "a&b=c?d#e;f", "[{x}]\"',", " edge "],
    )
    .await;
}

async fn keeps_a_backslash(fixture: &Fixture) {
    keeps(fixture, &["a\\b"]).await;
}

async fn keeps(fixture: &Fixture, names: &[&str]) {
    let mut names = names.to_vec();
    for &name in &names {
        fixture.mkdir(name).await;
        let (first, second) = (format!("{name}/first {name}"), format!("{name}/{name}"));
        if fixture.location.is_object() {
            fixture.write(&second, name.as_bytes()).await;
        } else {
            fixture.write(&first, name.as_bytes()).await;
            fixture.file_system().rename(&fixture.path(&first), &fixture.path(&second), false).await.unwrap();
        }
        assert_eq!(fixture.names_in(name).await, [name]);
        assert_eq!(fixture.read(&second).await, name.as_bytes());
    }
    names.sort();
    assert_eq!(fixture.names_in("").await, names);
}

async fn finds_children_across_pages(fixture: &Fixture) {
    // A NameNode sorts by signed bytes, which puts these in another order than Rust does.
    let name = |n: usize| format!("{}{n}{}", [" a", "é", "日", "Z +"][n % 4], ["", "ü", "% "][n % 3]);
    let mut present: Vec<String> = (0..1250).filter(|n| n % 10 != 0).map(name).collect();
    stream::iter(&present).for_each_concurrent(16, |name| fixture.mkdir(name)).await;
    present.sort();
    assert_eq!(fixture.names_in("").await, present);

    let dense: Vec<String> = (0..1300).chain([7, 7]).map(name).collect();
    let sparse: Vec<String> = [1, 2, 10, 603, 1249, 5000].map(name).into();
    for asked in [dense, sparse] {
        let asked: Vec<&str> = asked.iter().map(String::as_str).collect();
        let found = fixture.store.stat_many(&fixture.path(""), &asked, false).await.unwrap();
        assert_eq!(found.len(), asked.len());
        for (name, status) in asked.iter().zip(found) {
            assert_eq!(status.is_some(), present.iter().any(|made| made == name), "{name}");
        }
    }

    for start in ["", " a1", "é", "日12", "Z +3", "none"] {
        let mut found =
            Vec::from_iter(fixture.location.children(start).await.unwrap().into_iter().map(|(name, _)| name));
        found.sort();
        assert!(found.iter().eq(present.iter().filter(|name| name.starts_with(start))), "{start}");
    }
}

async fn renames(fixture: &Fixture) {
    let rename = async |from, to, overwrite| {
        fixture.file_system().rename(&fixture.path(from), &fixture.path(to), overwrite).await
    };
    fixture.write("f", b"new").await;
    fixture.write("g", b"old").await;
    fixture.mkdir("d").await;
    assert_fails(rename("f", "g", false).await, ErrorKind::AlreadyExists, "");
    assert_fails(rename("f", "d", false).await, ErrorKind::AlreadyExists, "");
    assert!(rename("f", "d", true).await.is_err());
    assert_fails(rename("f", "missing/f", false).await, ErrorKind::NotFound, "");
    assert_fails(rename("missing", "h", false).await, ErrorKind::NotFound, "");
    rename("f", "g", true).await.unwrap();
    rename("g", "d/g", true).await.unwrap();
    rename("d", "e", false).await.unwrap();
    assert_eq!(fixture.names_in("").await, ["e"]);
    assert_eq!(fixture.read("e/g").await, b"new");
}

async fn deletes(fixture: &Fixture) {
    fixture.location.join("d/e/f").make_directories(None).await.unwrap();
    fixture.write("d/e/g", b"x").await;
    if fixture.location.is_object() {
        fixture.write("d/without/markers", b"x").await;
    }
    fixture.write("kept", b"").await;
    for name in ["d", "d", "never/there"] {
        fixture.store.delete(&fixture.path(name), Kind::Directory).await.unwrap();
    }
    assert_eq!(fixture.names_in("").await, ["kept"]);
}

async fn finds_nothing_below_a_file(fixture: &Fixture) {
    let (store, path) = (&fixture.store, |name| fixture.path(name));
    fixture.write("f", b"").await;
    for name in ["missing", "f/below", "f/far/below"] {
        assert_eq!(store.stat(&path(name)).await.unwrap(), None);
    }
    for directory in ["missing", "f"] {
        assert_eq!(
            store.stat_many(&path(directory), &["a", "b", "c", "f"], false).await.unwrap(),
            [None, None, None, None]
        );
    }
    assert_fails(store.list(&path("missing"), ListOptions::default()).await, ErrorKind::NotFound, "");
    assert_fails(store.list(&path("f"), ListOptions::default()).await, ErrorKind::NotADirectory, "");
}

async fn tells_what_is_in_the_way(fixture: &Fixture) {
    let (store, path, new) = (&fixture.store, |name| fixture.path(name), NewFile::default());
    fixture.write("f", b"").await;
    fixture.mkdir("d").await;
    fixture.mkdir("d").await;
    assert_fails(store.make_directory(&path("f"), None).await, ErrorKind::AlreadyExists, "");
    assert_fails(store.make_directory(&path("f/d"), None).await, ErrorKind::NotADirectory, "");
    assert_fails(store.create(&path("f/g"), &new).await, ErrorKind::NotADirectory, "");
    assert_fails(store.create(&path("d"), &new).await, ErrorKind::AlreadyExists, "");
    assert_fails(store.create(&path("missing/f"), &new).await, ErrorKind::NotFound, "");
    assert_fails(fixture.set("missing", Attribute::Mode(0o600)).await, ErrorKind::NotFound, "");
}
