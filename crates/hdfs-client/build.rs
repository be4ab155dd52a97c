fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=proto");
    let schema =
        protox::compile(["namenode.proto", "datanode.proto", "inotify.proto"], ["proto", "../hadoop-rpc/proto"])?;
    Ok(prost_build::Config::new().extern_path(".token", "::hadoop_rpc").compile_fds(schema)?)
}
