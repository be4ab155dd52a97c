fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=proto");
    let schema = protox::compile(["rpc.proto", "token.proto"], ["proto"])?;
    Ok(prost_build::Config::new().skip_debug([".token.Token"]).compile_fds(schema)?)
}
