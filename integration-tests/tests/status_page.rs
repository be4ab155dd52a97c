//! The master's status page, through the ResourceManager's proxy.

use std::env;
use std::path::{Path, PathBuf};

use integration_tests::cluster::{HOST, RESOURCE_MANAGER_WEB_PORT};
use integration_tests::content::pattern;
use integration_tests::{Running, Sandbox, Tool, wait_for};
use serde_json::Value;
use ureq::Agent;
use ureq::http::Response;

const MIB: usize = 1 << 20;
const HOSTILE: &str = "<img src=x onerror=document.title='owned'>\"&amp;.csv";

/// A running job, and its tracking link.
struct Watched {
    job: Running,
    url: String,
}

impl Watched {
    /// As a user who may not read every file.
    fn start(sandbox: &Sandbox, args: &[&str]) -> Self {
        let tool = Tool::standalone().within(sandbox).user("alice").arg("-Ddfs.replication=1");
        let mut job = tool.spawn(args.iter().chain(&["-i", "{a}/s", "{b}/t"]));
        job.wait_for_output("map 0%");
        let output = job.output();
        let (_, rest) = output.split_once("The url to track the job: ").unwrap();
        let url = rest.lines().next().unwrap().to_owned();
        assert!(url.contains("/proxy/application_"), "{url}");
        Watched { job, url }
    }

    fn get(&self, path: &str) -> Response<String> {
        let agent: Agent = Agent::config_builder().proxy(None).http_status_as_error(false).build().into();
        let (head, mut body) = agent.get(format!("{}{path}", self.url)).call().unwrap().into_parts();
        Response::from_parts(head, body.read_to_string().unwrap())
    }

    fn await_status(&mut self, what: &str, is_reached: impl Fn(&Value) -> bool) -> Value {
        wait_for(what, || {
            assert!(!self.job.has_ended(), "the job ended before {what}:\n{}", self.job.output());
            serde_json::from_str(self.get("status.json").body()).ok().filter(&is_reached)
        })
    }
}

/// One file that takes long, and a directory that cannot be listed.
fn write_hostile_names(sandbox: &Sandbox, directory: &str, length: usize) {
    sandbox.write(&format!("a/s/{directory}/{HOSTILE}"), pattern(length, 0));
    sandbox.mkdir("a/s/<script>alert(1)");
    sandbox.set("a/s/<script>alert(1)", &["mode=700"]);
}

fn shows_both_names(status: &Value) -> bool {
    status["slowest"][0]["sent"].as_u64() > Some(0) && status["failures"][0].is_string()
}

#[test]
fn the_tracking_link_leads_to_a_page_its_json_and_metrics() {
    let sandbox = Sandbox::new();
    write_hostile_names(&sandbox, "d", 9 * MIB);
    let mut job = Watched::start(&sandbox, &["-Dfs.s3a.secret.key=hush-hush", "--max-bandwidth", "100K"]);
    let status = job.await_status("a job at its ceiling", |status| {
        shows_both_names(status) && status["limit"] == "bandwidth" && status["seconds_left"].is_number()
    });
    assert_eq!(status["version"], 1);
    assert_eq!(status["listed"], serde_json::json!({"files": 1, "bytes": 9 * MIB}));
    assert_eq!(status["slowest"][0]["source"], sandbox.expand(&format!("{{a}}/s/d/{HOSTILE}")));
    assert_eq!(status["workers"][0]["id"], 0);

    let page = job.get("");
    assert!(page.headers()["content-security-policy"].to_str().unwrap().starts_with("default-src 'none'"));
    let page = page.into_body();
    assert!(page.contains("&#60;img src=x") && page.contains("&#60;script&#62;"), "{page}");
    assert!(!page.contains("<img") && !page.contains("<script"), "{page}");

    let metrics = job.get("metrics").into_body();
    for line in ["rdistcp_listed_files 1", r#"rdistcp_limit{by="bandwidth"} 1"#] {
        assert!(metrics.lines().any(|found| found == line), "{metrics}");
    }
    assert!(![page, metrics, status.to_string()].concat().contains("hush-hush"));
    assert_eq!(job.get("conf").status(), 404);
}

#[test]
fn names_can_be_kept_off_the_page() {
    let sandbox = Sandbox::new();
    write_hostile_names(&sandbox, "d", 9 * MIB);
    let mut job = Watched::start(&sandbox, &["-Drdistcp.status.names=false", "--max-bandwidth", "100K"]);
    let all = job.await_status("both names", shows_both_names).to_string() + job.get("").body();
    assert!(!all.contains(&sandbox.expand("{root}")) && !all.contains("onerror") && !all.contains("alert"), "{all}");
}

/// Returns the page's DOM. No flag stops all of Chromium's probes, so it runs in a network namespace whose only way
/// out is a relay to the ResourceManager. It is root there, and so needs `--no-sandbox`.
fn render_in_chromium(url: &str, picture: &Path) -> String {
    let home = tempfile::tempdir().unwrap();
    let (socket, port) = (home.path().join("relay").display().to_string(), RESOURCE_MANAGER_WEB_PORT);
    let _relay = Tool::new("socat").spawn([format!("UNIX-LISTEN:{socket},fork"), format!("TCP4:{HOST}:{port}")]);
    wait_for("the relay", || Path::new(&socket).exists().then_some(()));
    let script = format!(
        r#"ip link set lo up || exit
        socat TCP4-LISTEN:{port},fork "UNIX:$0" &
        socat /dev/null TCP4:{HOST}:{port},retry=100,interval=0.1 && chromium "$@""#
    );
    Tool::new("unshare")
        .args(["--map-root-user", "--net", "--pid", "--kill-child", "--mount-proc", "sh", "-c", &script, &socket])
        .args(["--headless", "--no-sandbox", "--disable-gpu", "--no-first-run", "--no-proxy-server"])
        .args(["--disable-background-networking", "--disable-component-update", "--hide-scrollbars"])
        .arg(format!("--user-data-dir={}", home.path().display()))
        .arg(format!("--screenshot={}", picture.display()))
        .run(["--window-size=1160,1050", "--dump-dom", url])
        .success()
        .stdout
}

/// `SCREENSHOT` names a file to keep the picture in.
#[test]
#[ignore = "long: needs chromium, socat and ip, and lets a job run for half a minute"]
fn chromium_shows_a_hostile_name_as_text() {
    let sandbox = Sandbox::new();
    write_hostile_names(&sandbox, "attachments", 200 * MIB);
    for part in 0..30 {
        let path = format!("a/s/day={}/part-{part:05}.parquet", 1 + part / 10);
        sandbox.write_with(&path, pattern((9 + part % 7 * 4) * MIB, part), &["replication=1"]);
    }
    let spreading = ["-Drdistcp.container.work.bytes=64m", "-Drdistcp.worker.streams=1", "--max-bandwidth", "10M"];
    let mut job = Watched::start(&sandbox, &[&spreading[..], &["-m", "4"]].concat());
    job.await_status("the hostile name in transit", |status| {
        status["throughput"][12].is_object() && status["slowest"].to_string().contains("onerror")
    });

    let picture = env::var_os("SCREENSHOT").map_or(sandbox.local_dir().join("status.png"), PathBuf::from);
    let dom = render_in_chromium(&job.url, &picture);
    let as_text = HOSTILE.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    for part in [&format!("<code>{as_text}</code>"), "&lt;script&gt;alert(1)", "<polyline", "<td>container "] {
        assert!(dom.contains(part), "no {part} in {dom}");
    }
    assert!(!dom.contains("<img") && !dom.contains("<script") && !dom.contains("<title>owned"), "{dom}");
    assert!(picture.metadata().unwrap().len() > 0);
}
