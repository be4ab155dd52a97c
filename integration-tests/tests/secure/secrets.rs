//! Where a secure job's secrets must not show.

use std::fs;
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD, Engine};
use hadoop_rpc::Credentials;
use integration_tests::cluster::profiles::Secure;
use integration_tests::content::{pattern, site_xml};
use integration_tests::s3::Proxy;
use integration_tests::{NOTHING, process, wait_for};

use crate::support::Scene;

const S3_SECRET: &str = "s3-hush-hush";

/// Contents, each with its name.
type Blobs = Vec<(String, Vec<u8>)>;

pub fn none_shows_during_or_after_a_job_to_s3(cluster: &Secure) {
    let (scene, proxy) = (Scene::new(cluster), Proxy::s3());
    let (sandbox, daemons) = (&scene.sandbox, &cluster.daemons);
    sandbox.write("local/s/large", pattern(21 << 20, 0));
    scene.shell("alice", ["-Ddfs.blocksize=1m", "-put", "s", &scene.root]);
    proxy.accept_keys("own-key", S3_SECRET);
    sandbox.write("local/keys.xml", site_xml([("fs.s3a.secret.key", S3_SECRET)]));
    let tool = scene.jar("alice").args(["-conf", "keys.xml", "-Dfs.s3a.access.key=own-key"]).args(proxy.options());
    let tool = tool.args(["-Dfs.s3a.path.style.access=true", "-Dfs.s3a.endpoint.region=us-east-1"]);
    let tool = tool.args(["-Dfs.s3a.multipart.size=5m", "-Dfs.s3a.multipart.threshold=5m"]);
    let spreading =
        ["-Drdistcp.container.work.bytes=1m", "-Drdistcp.worker.streams=1", "-Drdistcp.divide.from.bytes=8m"];
    let mut job = tool.args(spreading).spawn(["--max-bandwidth=500K", "-m2", "--report=report", &scene.root, "{s3}/t"]);
    let id = job.application_id();

    let containers = daemons.path(&format!("nm/nm-local-dir/usercache/alice/appcache/{id}"));
    let processes = wait_for("a master and a worker", || {
        assert!(!job.has_ended(), "{}", job.output());
        let all = process::working_below(&containers);
        all.iter().any(|&pid| process::arguments(pid) == ["./rdistcp", "worker"]).then_some(all)
    });
    let of_process = |pid| ["cmdline", "environ"].map(|name| PathBuf::from(format!("/proc/{pid}/{name}")));
    let mut places: Blobs = processes.into_iter().flat_map(of_process).flat_map(|file| files(&file)).collect();
    // YARN's private file for credentials is where they belong.
    let (credentials, others): (Blobs, Blobs) =
        files(&containers).into_iter().partition(|(name, _)| name.ends_with("/container_tokens"));
    let secrets: Blobs = credentials.iter().flat_map(|(_, file)| secrets_in(file)).collect();
    for kind in ["HDFS_DELEGATION_TOKEN", "YARN_AM_RM_TOKEN", "the job's key", "the S3 key"] {
        assert!(leaks(&credentials, &secrets).iter().any(|leak| leak.starts_with(kind)), "the search misses {kind}");
    }
    places.extend(others);
    scene.shell("alice", ["-get", &format!("/alice/.staging/{}*", id.replace("application", "_rdistcp")), "staged"]);
    places.extend(files(&sandbox.local_dir().join("staged")));

    places.push(("the console".into(), job.wait().success().output().into_bytes()));
    assert_eq!(sandbox.tree("s3/t"), sandbox.tree("local/s"));
    places.extend(files(&sandbox.local_dir().join("report")));
    let record = scene.jar("alice").run(["--status", &id, "--json"]).success().says("succeeded");
    places.push(("the job's record".into(), record.stdout.into_bytes()));
    places.extend(files(&daemons.path(&format!("nm/logs/{id}"))));
    places.extend(["nn", "rm", "nm"].map(|name| (format!("the log of {name}"), daemons.log(name).into_bytes())));
    for expected in ["/environ", "/launch_container.sh", "/job.json", "/report", "/stderr"] {
        assert!(places.iter().any(|(name, content)| name.ends_with(expected) && !content.is_empty()), "no {expected}");
    }
    assert_eq!(leaks(&places, &secrets), NOTHING);
}

/// A file, or those below a folder. The link to the executable is left out.
fn files(path: &Path) -> Blobs {
    match fs::read_dir(path) {
        _ if path.is_symlink() => Vec::new(),
        Ok(entries) => entries.flatten().flat_map(|entry| files(&entry.path())).collect(),
        Err(_) => fs::read(path).into_iter().map(|content| (path.display().to_string(), content)).collect(),
    }
}

/// Each secret of a container, in every form that a program might give it.
fn secrets_in(file: &[u8]) -> Blobs {
    let credentials = Credentials::decode(file).unwrap();
    let config: serde_json::Value = serde_json::from_slice(&credentials.secrets["rdistcp.container"]).unwrap();
    let key = serde_json::from_value(config["key"].clone()).unwrap();
    let mut secrets = vec![("the job's key".to_string(), key), ("the S3 key".into(), S3_SECRET.into())];
    for token in credentials.tokens.into_values() {
        secrets.extend([(token.kind.clone(), token.to_url_text().into_bytes()), (token.kind, token.password)]);
    }
    let forms = |(name, bytes): (String, Vec<u8>)| {
        let (list, base64) = (format!("{bytes:?}"), [BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD]);
        let texts = [hex::encode(&bytes), list.replace(' ', ""), list].into_iter();
        let texts: Vec<_> = texts.chain(base64.map(|alphabet| alphabet.encode(&bytes))).collect();
        texts.into_iter().map(String::into_bytes).chain([bytes]).map(move |form| (name.clone(), form))
    };
    secrets.into_iter().flat_map(forms).collect()
}

fn leaks(places: &Blobs, secrets: &Blobs) -> Vec<String> {
    // One character for each byte, since searching in text is far quicker in a debug build.
    let text = |bytes: &[u8]| bytes.iter().map(|&byte| char::from(byte)).collect::<String>();
    let leaks_in = |(place, content): &(String, Vec<u8>)| {
        let content = text(content);
        let found = secrets.iter().filter(|(_, secret)| content.contains(&text(secret)));
        found.map(|(name, _)| format!("{name} is in {place}")).collect::<Vec<_>>()
    };
    places.iter().flat_map(leaks_in).collect()
}
