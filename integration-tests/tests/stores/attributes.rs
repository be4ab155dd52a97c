//! Modes, times, owners, ACLs, extended attributes and policies.

use store::{AclEntry, AclKind, Attribute, ErrorKind, ListOptions, NewFile, Stores, Xattr};

use crate::fixture::{Backends, Fixture, POLICY, assert_fails, enable, fill};

mod everywhere {
    use super::*;

    crate::check!([keeps_modes_and_times] on local, hdfs, striped, webhdfs, viewfs, memory_local, memory_hdfs);
}

mod on_clusters {
    use super::*;

    crate::check!([keeps_owners_and_xattrs, replaces_acls, inherits_default_acls, sets_erasure_policies]
        on hdfs, striped, webhdfs, viewfs, memory_hdfs);
}

mod for_other_users {
    use super::*;

    crate::check!([tells_denial_from_a_full_quota] on hdfs, striped, webhdfs);
}

async fn keeps_modes_and_times(fixture: &Fixture) {
    let (store, path) = (&fixture.store, fixture.path("f"));
    fixture.write("plain", b"x").await;
    fixture.mkdir("d").await;
    store.make_directory(&fixture.path("open"), Some(0o777)).await.unwrap();
    let writer = store.create(&path, &NewFile { mode: Some(0o662), ..NewFile::default() }).await.unwrap();
    let opened = writer.status().clone();
    fill(writer, b"x").await.unwrap();
    for (name, mode) in [("plain", 0o644), ("d", 0o755), ("open", 0o777), ("f", 0o662)] {
        assert_eq!(fixture.stat(name).await.mode, mode, "{name}");
    }
    let closed = fixture.stat("f").await;
    assert_eq!((opened.mode, opened.owner, opened.group), (closed.mode, closed.owner, closed.group));
    assert!([0, closed.id].contains(&opened.id));

    fixture.set("d", Attribute::Mode(0o1750)).await.unwrap();
    fixture.set("f", Attribute::Times { modified: 1_234_567, accessed: 7_654_321 }).await.unwrap();
    let (directory, file) = (fixture.stat("d").await, fixture.stat("f").await);
    assert_eq!((directory.is_directory, directory.mode), (true, 0o1750));
    assert_eq!((file.is_directory, file.modified, file.accessed), (false, 1_234_567, 7_654_321));
    assert!(fixture.entries_in("").await.contains(&("f".into(), file)));
}

async fn keeps_owners_and_xattrs(fixture: &Fixture) {
    let path = fixture.path("f");
    fixture.write("f", b"").await;
    fixture.set("f", Attribute::Owner { owner: Some("alice"), group: None }).await.unwrap();
    fixture.set("f", Attribute::Owner { owner: None, group: Some("staff") }).await.unwrap();
    let status = fixture.stat("f").await;
    assert_eq!((status.owner.as_str(), status.group.as_str()), ("alice", "staff"));

    assert_eq!(fixture.file_system().xattrs(&path).await.unwrap(), []);
    let xattr = |name: &str, value: &[u8]| Xattr { name: name.into(), value: value.into() };
    let wanted = [xattr("trusted.t", b"\"0x\""), xattr("user.empty", b""), xattr("user.é +", &[0, 255, 10])];
    fixture.set("f", Attribute::Xattr(&xattr("trusted.t", b"replaced"))).await.unwrap();
    for xattr in &wanted {
        fixture.set("f", Attribute::Xattr(xattr)).await.unwrap();
    }
    let mut found = fixture.file_system().xattrs(&path).await.unwrap();
    found.sort_by(|a, b| a.name.cmp(&b.name));
    assert_eq!(found, wanted);
}

fn entry(is_default: bool, kind: AclKind, name: Option<&str>, permissions: u8) -> AclEntry {
    AclEntry { is_default, kind, name: name.map(Into::into), permissions }
}

/// `user::rwx,user:alice:rw-,group::r--,mask::rwx,other::---`
fn acl_with_alice(is_default: bool) -> Vec<AclEntry> {
    use AclKind::*;
    let entries = [(User, None, 7), (User, Some("alice"), 6), (Group, None, 4), (Mask, None, 7), (Other, None, 0)];
    entries.map(|(kind, name, permissions)| entry(is_default, kind, name, permissions)).into()
}

async fn replaces_acls(fixture: &Fixture) {
    let path = fixture.path("d");
    let (access, default) = (acl_with_alice(false), acl_with_alice(true));
    fixture.mkdir("d").await;
    assert!(!fixture.stat("d").await.has_acl);

    fixture.set("d", Attribute::Acl(&[&access[..], &default].concat())).await.unwrap();
    assert_eq!(fixture.file_system().acl(&path).await.unwrap(), [&access[1..3], &default].concat());
    let status = fixture.stat("d").await;
    assert_eq!((status.has_acl, status.mode), (true, 0o770));

    fixture.set("d", Attribute::Acl(&access)).await.unwrap();
    assert_eq!(fixture.file_system().acl(&path).await.unwrap(), access[1..3]);
    fixture.set("d", Attribute::Acl(&[0, 2, 4].map(|index| access[index].clone()))).await.unwrap();
    let status = fixture.stat("d").await;
    assert_eq!((status.has_acl, status.mode), (false, 0o740));
}

async fn inherits_default_acls(fixture: &Fixture) {
    fixture.mkdir("d").await;
    fixture.set("d", Attribute::Acl(&[acl_with_alice(false), acl_with_alice(true)].concat())).await.unwrap();
    fixture.write("d/f", b"x").await;
    fixture.mkdir("d/e").await;
    // As in Apache DistCp, the umask still counts for files.
    for (name, mode) in [("d/f", 0o640), ("d/e", 0o770)] {
        let status = fixture.stat(name).await;
        assert_eq!((status.has_acl, status.mode), (true, mode), "{name}");
    }
}

async fn sets_erasure_policies(fixture: &Fixture) {
    enable(POLICY);
    fixture.mkdir("d").await;
    fixture.set("d", Attribute::ErasurePolicy(POLICY)).await.unwrap();
    fixture.write("d/f", b"x").await;
    for name in ["d", "d/f"] {
        assert_eq!(fixture.stat(name).await.erasure_policy.as_deref(), Some(POLICY));
    }
    assert_fails(fixture.set("d", Attribute::ErasurePolicy("RS-9-9-1k")).await, ErrorKind::Refused, "RS-9-9");
}

async fn tells_denial_from_a_full_quota(fixture: &Fixture) {
    let guest = Backends::with(&[("user", "guest")]).get(&fixture.root).unwrap();
    let (new, content) = (NewFile::default(), bytes::Bytes::from("x"));
    fixture.store.make_directory(&fixture.path("private"), Some(0o700)).await.unwrap();
    assert_fails(
        guest.list(&fixture.path("private"), ListOptions::default()).await,
        ErrorKind::PermissionDenied,
        "guest",
    );
    assert_fails(guest.create(&fixture.path("private/f"), &new).await, ErrorKind::PermissionDenied, "guest");
    store::write_all(&*guest, &fixture.path("theirs"), &new, content.clone()).await.unwrap();
    assert_eq!(fixture.stat("theirs").await.owner, "guest");

    fixture.sandbox.call("PUT", "a/private", "SETQUOTA", &[("storagespacequota", "1")]);
    let over = store::write_all(&*fixture.store, &fixture.path("private/f"), &new, content).await;
    assert_fails(over, ErrorKind::Full, "quota");
}
