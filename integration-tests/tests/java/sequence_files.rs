//! Hadoop reads our listings, and we read Apache DistCp's.

use hadoop_io::listing::{Reader, Record};
use hadoop_io::{AclEntry, AclKind, AclScope};
use integration_tests::{Sandbox, Tool};

use crate::classes;

/// The source `a/s`, and a target `b/t` with a file of its own.
fn sandbox_with_trees() -> Sandbox {
    let sandbox = Sandbox::new();
    let owned = |path, mode, mtime| sandbox.set(path, &["owner=alice", "group=staff", mode, mtime]);
    sandbox.write_with("a/s/d/f", "one", &["blocksize=1048576", "replication=2"]);
    sandbox.write("a/s/é", "three");
    sandbox.write("b/t/extra", "");
    owned("a/s/d/f", "mode=640", "mtime=1000");
    owned("a/s/d", "mode=1750", "mtime=2000");
    owned("a/s/é", "mode=600", "mtime=3000");
    owned("b/t/extra", "mode=644", "mtime=4000");
    // Apache lists these only for directories. We never list them, but read them when we set them.
    sandbox.add_acl("a/s/d", "user:bob:r--");
    sandbox.add_xattr("a/s/d", "user.colour", "red");
    sandbox
}

#[test]
fn hadoop_reads_our_listing_and_tracking_files() {
    let sandbox = sandbox_with_trees();
    let flags = ["-Drdistcp.listing.copy={a}/fileList.seq", "-update", "-prbugpaxt", "-xtrack", "{a}/track"];
    Tool::standalone().within(&sandbox).run(flags.into_iter().chain(["{a}/s", "{b}/t"])).success();

    let files = ["{a}/fileList.seq", "{a}/track/source_sorted.seq", "{a}/track/target_sorted.seq"];
    let printed = classes::main_class("PrintListing").within(&sandbox).run(files).success().stdout;
    let printed = printed.replace(&sandbox.expand("{a}"), "{a}").replace(&sandbox.expand("{b}"), "{b}");
    let files: Vec<Vec<_>> = printed.split_terminator("\n\n").map(|file| file.lines().collect()).collect();
    let [mut listing, source, target] = files.try_into().unwrap();
    assert_eq!(
        source,
        [
            "/d {a}/s/d alice:staff rwxr-x--T mtime=2000 dir",
            "/d/f {a}/s/d/f alice:staff rw-r----- mtime=1000 length=3 blocks=2x1048576",
            "/é {a}/s/é alice:staff rw------- mtime=3000 length=5 blocks=1x134217728",
        ]
    );
    listing.sort_unstable();
    assert_eq!(listing, source);
    assert_eq!(
        target,
        [
            "/d {b}/t/d alice:staff rwxr-x--T mtime=2000 dir",
            "/d/f {b}/t/d/f alice:staff rw-r----- mtime=1000 length=3 blocks=2x1048576",
            "/extra {b}/t/extra alice:staff rw-r--r-- mtime=4000 length=0 blocks=1x134217728",
            "/é {b}/t/é alice:staff rw------- mtime=3000 length=5 blocks=1x134217728",
        ]
    );
}

#[test]
fn we_read_apaches_tracking_files() {
    let sandbox = sandbox_with_trees();
    // Apache needs the directory on the file system of its staging folder, which is local here.
    let args = ["-update", "-pugpax", "-xtrack", "file://{local}/track", "{a}/s", "{b}/t"];
    Tool::apache_local().within(&sandbox).run(args).success();
    let read = |name: &str| -> Vec<Record> {
        Reader::new(&sandbox.read(&format!("local/track/{name}"))[..]).unwrap().map(Result::unwrap).collect()
    };
    let (source, target) = (read("source_sorted.seq"), read("target_sorted.seq"));

    let outline = |records: &[Record]| -> Vec<_> {
        let line = |(key, status): &Record| format!("{key} {:o} {}", status.permission, status.length);
        records.iter().map(line).collect()
    };
    assert_eq!(outline(&source), ["/d 1750 0", "/d/f 640 3", "/é 600 5"]);
    // The target is listed before its directories get their attributes.
    assert_eq!(outline(&target), ["/d 755 0", "/d/f 640 3", "/extra 644 0", "/é 600 5"]);
    let (directory, file) = (&source[0].1, &source[1].1);
    assert!(directory.is_directory && !file.is_directory);
    assert_eq!(file.path, sandbox.expand("{a}/s/d/f"));
    assert_eq!((&*file.owner, &*file.group, file.modification_time), ("alice", "staff", 1000));
    assert_eq!((file.replication, file.block_size), (2, 1048576));
    let entry = |kind, name, permission| AclEntry { scope: AclScope::Access, kind, name, permission };
    assert_eq!(directory.acl, Some(vec![entry(AclKind::User, Some("bob".into()), 4), entry(AclKind::Group, None, 5)]));
    assert_eq!(directory.xattrs, Some(vec![("user.colour".into(), Some(b"red".into()))]));
}
