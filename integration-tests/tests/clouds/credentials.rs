//! The connectors' keys for identities. Every token comes from a mock on loopback.

use integration_tests::clouds::{Cloud, Tokens, azure};
use integration_tests::s3::Operation;
use integration_tests::{Outcome, REFUSED, Tool, paths};
use serde_json::json;

use crate::support::Setup;

const OAUTH: &str = "-Dfs.azure.account.auth.type=OAuth -Dfs.azure.account.oauth2.client.id=me \
    -Dfs.azure.account.oauth.provider.type=org.apache.hadoop.fs.azurebfs.oauth2.";
const GOOGLE_USER: &str = "-Dfs.gs.auth.type=USER_CREDENTIALS -Dfs.gs.auth.client.id=me \
    -Dfs.gs.auth.client.secret=hush -Dfs.gs.token.server.url=http://MOCK/token -Dfs.gs.auth.refresh.token=";

struct Guarded {
    setup: Setup,
    tokens: Tokens,
}

impl Guarded {
    fn new(cloud: Cloud) -> Self {
        let (setup, tokens) = (Setup::new(cloud), Tokens::start(3600));
        setup.proxy.require(&tokens);
        setup.fill("a/s", &["f=1", "g=2"]);
        Guarded { setup, tokens }
    }

    fn run(&self, tool: Tool, settings: &str, command: &str) -> Outcome {
        let command = format!("{settings} {command}").replace("MOCK", &self.tokens.address());
        self.setup.through_proxy(tool).run(self.setup.words(&command)).never_says("hush").never_says("secret-token")
    }

    /// Returns the path at which the tokens were asked for.
    #[track_caller]
    fn copies_with(&self, settings: &str) -> String {
        self.run(Tool::local(), settings, "-overwrite {a}/s {cloud}/t").success();
        self.run(Tool::local(), settings, "-overwrite {cloud}/t {cloud-b}/t").success();
        self.setup.assert_same("a/s", "cloud-b/t");
        self.tokens.revoke_all();
        self.tokens.requests().pop().unwrap().path
    }
}

fn client_secret(secret: &str) -> String {
    let endpoint = "-Dfs.azure.account.oauth2.client.endpoint=http://MOCK/tenant/oauth2/token";
    format!("{OAUTH}ClientCredsTokenProvider {endpoint} -Dfs.azure.account.oauth2.client.secret={secret}")
}

fn with_secret(cloud: Cloud, secret: &str) -> String {
    if cloud == Cloud::Gcs { format!("{GOOGLE_USER}{secret}") } else { client_secret(secret) }
}

#[test]
fn gcs_takes_a_user_an_instance_and_a_key_file_that_only_the_client_has() {
    let guarded = Guarded::new(Cloud::Gcs);
    assert_eq!(guarded.copies_with(&format!("{GOOGLE_USER}hush")), "/token");
    let instance = guarded.copies_with("-Dfs.gs.auth.type=COMPUTE_ENGINE -Drdistcp.gs.metadata.endpoint=MOCK");
    assert!(instance.starts_with("/computeMetadata/v1/"), "{instance}");

    let generator = paths::workspace().join("integration-tests/tests/clouds/NewKey.java");
    let key = Tool::new("java").arg(generator).run([""; 0]).success().stdout;
    let server = format!("http://{}/of-the-key", guarded.tokens.address());
    let file = json!({"type": "service_account", "client_email": "me", "private_key": key, "token_uri": server});
    let saved_on_windows = format!("\u{feff}{file:#}\n\n").replace('\n', "\r\n");
    guarded.setup.sandbox.write("local/key.json", saved_on_windows);
    let settings = "-Dfs.gs.auth.type=SERVICE_ACCOUNT_JSON_KEYFILE -Dfs.gs.auth.service.account.json.keyfile=key.json";
    assert_eq!(guarded.copies_with(settings), "/of-the-key");
    let outcome = guarded.run(Tool::standalone(), settings, "{a}/s {gs}/on-yarn").success().never_says("PRIVATE KEY");
    assert!(outcome.application_id().is_some());
}

#[test]
fn azure_takes_a_client_secret_a_managed_identity_and_a_workload_identity() {
    let guarded = Guarded::new(Cloud::Azure);
    assert_eq!(guarded.copies_with(&client_secret("hush")), "/tenant/oauth2/v2.0/token");
    let managed = format!("{OAUTH}MsiTokenProvider -Drdistcp.azure.metadata.endpoint=http://MOCK/identity");
    assert_eq!(guarded.copies_with(&managed), "/identity");
    guarded.setup.sandbox.write("local/token", "hush");
    let keys = ["token.file={local}/token", "msi.authority=http://MOCK/", "msi.tenant=pod"];
    let keys = keys.map(|key| format!("-Dfs.azure.account.oauth2.{key}")).join(" ");
    assert_eq!(guarded.copies_with(&format!("{OAUTH}WorkloadIdentityTokenProvider {keys}")), "/pod/oauth2/v2.0/token");
}

#[test]
fn azure_takes_a_sas_token_and_never_shows_it() {
    let (setup, token) = (Setup::new(Cloud::Azure), azure::sas("rl"));
    setup.fill("az/s", &["f=1"]);
    let settings = format!("-Dfs.azure.account.auth.type=SAS -Dfs.azure.sas.fixed.token=?{token}");
    setup.run(&format!("{settings} {{az}}/s {{b}}/t")).success();
    let refused = setup.run(&format!("{settings} {{b}}/t {{az}}/t")).says("AuthorizationPermissionMismatch");
    assert_ne!(refused.never_says(token.split_once("sig=").unwrap().1).exit, 0);
}

#[test]
fn a_token_is_renewed_when_it_is_revoked_and_asked_for_again_after_an_outage() {
    for guarded in Cloud::BOTH.map(Guarded::new) {
        let Guarded { setup, tokens } = &guarded;
        (0..6).for_each(|n| setup.sandbox.write(&format!("a/s/{n}"), vec![0; 500_000]));
        let command = format!("{} --max-bandwidth=1M {{a}}/s {{cloud}}/t", with_secret(setup.cloud, "hush"));
        let tool = setup.through_proxy(Tool::local()).arg("-Drdistcp.worker.streams=1");
        let mut job = tool.spawn(setup.words(&command.replace("MOCK", &tokens.address())));
        job.wait_until("a write", || setup.proxy.count(Operation::Put) > 0);
        let before = tokens.requests().len();
        tokens.fail(1);
        tokens.revoke_all();
        job.wait().success();
        assert!(tokens.requests().len() >= before + 2);
        setup.assert_same("a/s", "cloud/t");
    }
}

#[test]
fn a_wrong_secret_is_named_before_any_write() {
    for guarded in Cloud::BOTH.map(Guarded::new) {
        let settings = with_secret(guarded.setup.cloud, "wrong");
        guarded.run(Tool::local(), &settings, "{a}/s {cloud}/t").exits(REFUSED).says("cannot log in").says("401");
        assert_eq!(guarded.setup.proxy.take_calls().len(), 0);
    }
}
