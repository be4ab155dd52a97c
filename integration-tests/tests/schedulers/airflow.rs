//! The example DAG, under real Airflow.

use std::fs;

use integration_tests::{Sandbox, Tool, paths, python, yarn};
use serde_json::json;

use crate::support::jar;

#[test]
#[ignore = "long: installs Airflow, and needs Python 3.11"]
fn the_dag_mirrors_a_directory_whose_name_a_shell_would_run() {
    let folder = paths::workspace().join("packaging/airflow");
    let sandbox = Sandbox::new();
    let name = "it's \"$(touch ran)\"";
    sandbox.write("a/s/f", "one");
    sandbox.write(&format!("b/{name}/stale"), "gone");
    let requirements = fs::read_to_string(folder.join("requirements.txt")).unwrap();
    let airflow = Tool::new(python::bin("airflow", &requirements).unwrap().join("airflow"))
        .env("AIRFLOW_HOME", sandbox.local_dir())
        .env("AIRFLOW__CORE__DAGS_FOLDER", &folder)
        .env("AIRFLOW__CORE__LOAD_EXAMPLES", "false")
        .env("PYTHONPYCACHEPREFIX", paths::target().join("python/bytecode"));
    airflow.run(["db", "migrate"]).success();

    let (source, target) = (sandbox.expand("{a}/s"), sandbox.expand(&format!("{{b}}/{name}")));
    let parameters = json!({"jar": jar(), "queue": "etl", "source": source, "target": target});
    let outcome = airflow.run(["dags", "test", "rdistcp_mirror", "--conf", &parameters.to_string()]).success();
    assert_eq!(sandbox.tree(&format!("b/{name}")), sandbox.tree("a/s"), "{outcome}");
    let application = yarn::ended_application(&outcome.application_id().unwrap()).unwrap();
    assert_eq!([application.application_type, application.queue], ["RDISTCP", "root.etl"]);
}
