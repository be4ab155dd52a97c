//! Encryption zones. The key server lets only alice decrypt.

use integration_tests::cluster::profiles::Secure;
use integration_tests::content::pattern;
use integration_tests::{FAILED, Tool};

use crate::support::{FILES, POLICY, Scene, assert_verified};

const KEY_SERVER: &str = "kms://https@localhost:21600/kms";

/// Makes zones that anybody may write to, each with a new key of so many bits. The first gets the tree, from Hadoop.
fn with_zones<'a>(cluster: &'a Secure, zones: [(&str, &str); 2], shares_key: bool) -> Scene<'a> {
    let scene = Scene::new(cluster);
    let paths = zones.map(|(name, _)| scene.home(name));
    scene.shell("hadoop", ["-Dfs.permissions.umask-mode=000", "-mkdir", "-p", &paths[0], &paths[1]]);
    let mut key = String::new();
    for ((name, bits), path) in zones.into_iter().zip(&paths) {
        if key.is_empty() || !shares_key {
            key = format!("{}-{name}", scene.root[1..].to_lowercase());
            let create = ["key", "create", &key, "-size", bits, "-provider", KEY_SERVER];
            scene.tool(Tool::new("hadoop"), "hadoop").run(create).success();
        }
        scene
            .tool(Tool::new("hdfs"), "hadoop")
            .run(["crypto", "-createZone", "-keyName", &key, "-path", path])
            .success();
    }
    scene.shell("alice", ["-put", "s", &paths[0]]);
    scene
}

pub fn files_move_between_keys_verified_and_are_then_skipped(cluster: &Secure) {
    let scene = with_zones(cluster, [("one", "128"), ("two", "256")], false);
    let (source, target, plain) = (scene.home("one/s"), scene.home("two/t"), scene.far("u"));
    assert_verified(scene.jar("alice").run([&source, &target]));
    // Its ranges start inside the keystream.
    assert_verified(scene.jar("alice").run(["--local", "-pb", "-blocksperchunk", "1", &target, &plain]));
    scene.assert_copied(&[&target, &plain]);

    for (from, to) in [(&source, &target), (&plain, &target)] {
        let again = scene.jar("alice").run(["--local", "-update", from, to]).success();
        assert_eq!(again.counter("Files Skipped"), FILES, "{again}");
    }
    let mut flipped = pattern(300_001, 1);
    flipped[200_000] ^= 1;
    scene.sandbox.write("local/flipped", flipped);
    scene.shell("alice", ["-put", "-f", "flipped", &format!("{target}/d/blocks")]);
    let repaired = scene.jar("alice").run(["-update", &source, &target]).success();
    assert_eq!(repaired.counter("Files Skipped"), FILES - 1, "{repaired}");
    scene.assert_copied(&[&target]);
}

pub fn a_key_that_the_user_may_not_use_is_named(cluster: &Secure) {
    let scene = with_zones(cluster, [("one", "128"), ("two", "128")], true);
    for paths in [[&*scene.home("one/s"), "file://{local}/t"], ["file://{local}/s", &scene.home("two/t")]] {
        let outcome = scene.jar("bob").arg("--local").run(paths).exits(FAILED);
        outcome.says(&format!("-one of {KEY_SERVER}: User [bob] is not authorized"));
    }
    let left = scene.shell("alice", ["-find", &scene.home("two"), "-name", "*tmp*"]);
    assert_eq!(left.stdout, "");
}

/// The DataNodes may not act for alice at the key server, and so could not decrypt for her.
pub fn webhdfs_is_read_with_the_users_own_key(cluster: &Secure) {
    let scene = with_zones(cluster, [("one", "128"), ("two", "128")], true);
    let source = format!("{}{}/one/s", Secure::HOME_WEB, scene.root);
    assert_verified(scene.jar("alice").run([&source, &scene.far("t")]));
    assert_verified(scene.jar("alice").run(["--local", &source, &scene.home("two/u")]));
    scene.assert_copied(&[&scene.far("t"), &scene.home("two/u")]);
}

pub fn raw_paths_copy_ciphertext_without_the_key(cluster: &Secure) {
    let scene = with_zones(cluster, [("one", "128"), ("two", "128")], true);
    let raw = |name| format!("/.reserved/raw{}/{name}", scene.root);
    assert_verified(scene.jar("hadoop").run([raw("one/s"), raw("two/t")]));
    scene.assert_copied(&[&scene.home("two/t")]);
}

pub fn erasure_coded_files_go_into_and_out_of_a_zone(cluster: &Secure) {
    let scene = with_zones(cluster, [("one", "128"), ("two", "256")], false);
    let [by_hadoop, on_yarn, here] = ["two/s", "two/t", "two/u"].map(|name| scene.home(name));
    scene.stripe(&scene.home("two"));
    scene.shell("alice", ["-put", "s", &by_hadoop]);
    assert_verified(scene.jar("alice").run(["-pb", &by_hadoop, &on_yarn]));
    assert_verified(scene.jar("alice").run(["--local", &scene.home("one/s"), &here]));
    assert_verified(scene.jar("alice").run(["--local", "-pb", "-blocksperchunk", "1", &on_yarn, &scene.far("v")]));
    scene.assert_copied(&[&on_yarn, &here, &scene.far("v")]);
    for tree in [&on_yarn, &here] {
        scene.shell("alice", ["-ls", "-e", &format!("{tree}/d/blocks")]).says(POLICY);
    }
    let again = scene.jar("alice").run(["--local", "-update", &scene.far("v"), &here]).success();
    assert_eq!(again.counter("Files Skipped"), FILES, "{again}");
}
