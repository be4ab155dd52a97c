//! The programs that write and read Iceberg and Delta tables. They come from PyPI and Maven, and the scripts from `tables/`.

use std::fs;
use std::time::Duration;

use anyhow::Result;

use crate::{Tool, maven, paths, python};

fn script(environment: &str, requirements: &str, name: &str) -> Result<Tool> {
    let python = Tool::new(python::bin(environment, requirements)?.join("python"));
    let python = python
        .env("PYTHONPYCACHEPREFIX", paths::target().join("python/bytecode"))
        .env("AWS_EC2_METADATA_DISABLED", "true");
    Ok(python.time_limit(Duration::from_mins(20)).arg(paths::workspace().join("integration-tests/tables").join(name)))
}

fn without_spark(name: &str) -> Result<Tool> {
    script("tables", &fs::read_to_string(paths::workspace().join("integration-tests/tables/requirements.txt"))?, name)
}

pub fn writer() -> Result<Tool> {
    without_spark("write.py")
}

pub fn reader() -> Result<Tool> {
    without_spark("read.py")
}

pub fn spark() -> Result<Tool> {
    let jars = maven::jars(&paths::workspace().join("integration-tests/hadoop/spark-tables/pom.xml"), "runtime")?;
    Ok(script("spark", "pyspark==3.5.10", "spark.py")?.env("SPARK_LOCAL_IP", "127.0.0.1").arg(jars))
}
