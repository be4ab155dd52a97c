//! The master's status page, through the ResourceManager's proxy.

use std::env;
use std::path::{Path, PathBuf};

use integration_tests::cluster::{HOST, RESOURCE_MANAGER_WEB_PORT};
use integration_tests::content::pattern;
use integration_tests::process::Signal;
use integration_tests::{MIB, Running, Sandbox, Tool, wait_for, yarn};
use serde_json::Value;
use ureq::Agent;
use ureq::http::Response;

const HOSTILE: &str = "<img src=x onerror=document.title='owned'>\"&amp;.csv";

/// A running job, and its tracking link.
struct Watched {
    job: Running,
    url: String,
}

impl Watched {
    /// Starts the job as a user who may not read every file.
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

    /// The page and its JSON, as the proxy serves them to this user.
    fn seen_by(&self, user: &str) -> String {
        ["", "status.json"].map(|path| self.get(&format!("{path}?user.name={user}")).into_body()).concat()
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
    assert_eq!((&status["sources"][0], &status["target"]), (&sandbox.uri("a/s").into(), &sandbox.uri("b/t").into()));
    assert_eq!((&status["user"], &status["phase"]), (&"alice".into(), &"copying".into()));
    assert_eq!(status["failed"]["files"], 1);
    assert_eq!(status["failed_paths"][0]["path"], sandbox.uri("a/s/<script>alert(1)"));
    assert!(status["failed_paths"][0]["cause"].as_str().unwrap().contains("Permission denied"));

    let page = job.get("");
    assert!(page.headers()["content-security-policy"].to_str().unwrap().starts_with("default-src 'none'"));
    let page = page.into_body();
    assert!(page.contains("&#60;img src=x") && page.contains("&#60;script&#62;"), "{page}");
    assert!(!page.contains("<img") && !page.contains("<script"), "{page}");
    assert!(["--max-bandwidth 100K -i ", "1 failed", "Failures: 1<"].iter().all(|part| page.contains(part)), "{page}");

    let metrics = job.get("metrics").into_body();
    for line in
        ["rdistcp_listed_files 1", r#"rdistcp_limit{by="bandwidth"} 1"#, r#"rdistcp_files_total{outcome="failed"} 1"#]
    {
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

#[test]
fn names_are_for_the_owner_and_the_jobs_acl() {
    let sandbox = Sandbox::new();
    write_hostile_names(&sandbox, "d", 9 * MIB);
    let mut job = Watched::start(&sandbox, &["-Dmapreduce.job.acl-view-job=bob", "--max-bandwidth", "100K"]);
    let anonymous = job.await_status("both names", shows_both_names).to_string();
    let root = sandbox.expand("{root}");
    assert!(["alice", "bob"].iter().all(|user| job.seen_by(user).contains(&root)), "{}", job.seen_by("alice"));
    assert!(!anonymous.contains(&root) && !job.seen_by("mallory").contains(&root));
}

#[test]
fn a_visitor_who_is_not_the_proxy_is_sent_there() {
    let sandbox = Sandbox::new();
    write_hostile_names(&sandbox, "d", 9 * MIB);
    let tool = Tool::standalone().within(&sandbox).arg("-Dyarn.web-proxy.address=127.0.0.9:9099");
    let mut job =
        tool.arg("-Dyarn.app.mapreduce.am.webapp.port-range=28371").spawn(["--max-bandwidth=100K", "{a}/s", "{b}/t"]);
    job.wait_for_output("map 0%");
    let agent: Agent = Agent::config_builder().proxy(None).max_redirects(0).build().into();
    let request = agent.get(format!("http://{HOST}:28371/status.json")).header("Cookie", "proxy-user=root");
    let mut response = request.call().unwrap();
    let expected = format!("http://127.0.0.9:9099/proxy/{}/status.json", job.application_id());
    assert_eq!((response.status().as_u16(), response.headers()["location"].to_str().unwrap()), (302, &*expected));
    assert!(!response.body_mut().read_to_string().unwrap().contains("job_"));
}

#[test]
fn yarn_keeps_what_a_dry_run_or_a_check_has_found() {
    let sandbox = Sandbox::new();
    sandbox.fill("a/s", &["f=one"]);
    for (flag, finding) in
        [("--dry-run", "nothing was changed. The job would copy 1 file"), ("--check", "differ: 1 missing")]
    {
        let id = Tool::standalone().within(&sandbox).run([flag, "-update", "{a}/s", "{b}/t"]).application_id().unwrap();
        let diagnostics = yarn::ended_application(&id).unwrap().diagnostics;
        assert!(diagnostics.contains(finding) && !diagnostics.contains("Copied"), "{diagnostics}");
    }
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
        .run(["--window-size=1160,1500", "--dump-dom", url])
        .success()
        .stdout
}

/// `SCREENSHOTS` names a directory to keep the pictures in.
#[test]
#[ignore = "long: needs chromium, socat and ip, and lets a job run for a minute"]
fn chromium_shows_a_large_job_with_failures_and_a_second_master_also_on_a_phone() {
    let sandbox = Sandbox::new();
    write_hostile_names(&sandbox, &"attachments-with-a-very-long-name-".repeat(6), 200 * MIB);
    for part in 0..60 {
        let path = format!("a/s/day={}/part-{part:05}.parquet", 1 + part / 10);
        sandbox.write_with(&path, pattern((9 + part % 7) * MIB, part), &["replication=1"]);
    }
    sandbox.mkdir(&format!("a/s/{}", "W".repeat(200)));
    sandbox.set(&format!("a/s/{}", "W".repeat(200)), &["mode=700"]);
    let small = ["-Drdistcp.container.work.bytes=1m", "-Drdistcp.worker.streams=1", "-Drdistcp.node.workers=15"];
    let flags = ["-Drdistcp.split.entries=1", "-Drdistcp.worker.lease.ms=10000", "--max-bandwidth", "6M", "-m", "30"];
    let mut job = Watched::start(&sandbox, &[&small[..], &flags].concat());
    job.await_status("the first master at work", shows_both_names);
    yarn::master(&job.job.application_id()).signal(Signal::SIGKILL).unwrap();
    job.await_status("30 workers under the second master", |status| {
        status["master"] == 2 && status["workers"][29].is_object() && status["throughput"][20].is_object()
    });

    let pictures = env::var_os("SCREENSHOTS").map_or(sandbox.local_dir().into(), PathBuf::from);
    let page = job.get("").into_body();
    let dom = render_in_chromium(&job.url, &pictures.join("status.png"));
    for part in ["&lt;script&gt;alert(1)", "<polyline", "This is master 2", "Failures: 2<", "2 failed"] {
        assert!(dom.contains(part), "no {part} in {dom}");
    }
    assert!(page.matches("<td>container ").count() >= 29, "{page}");
    assert!(!dom.contains("<img") && !dom.contains("<script") && !dom.contains("<title>owned"), "{dom}");

    // Chromium has no window that narrow, and the page itself may run no script.
    let framed = page.replace("refresh", "none").replace('&', "&amp;").replace('"', "&quot;");
    let measure = "let all = [this.contentDocument.documentElement, ...this.contentDocument.querySelectorAll('section, .rows')];\
        document.title = 'overflow ' + Math.max(...all.map(box => box.scrollWidth - box.clientWidth))";
    sandbox.write(
        "local/phone.html",
        format!(r#"<iframe width="360" height="2400" onload="{measure}" srcdoc="{framed}"></iframe>"#),
    );
    let dom = render_in_chromium(&sandbox.expand("file://{local}/phone.html"), &pictures.join("phone.png"));
    assert!(dom.contains("<title>overflow 0</title>"), "{}", &dom[..200]);
}
