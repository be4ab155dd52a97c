//! Hadoop archives, the tests' example of a scheme that only Java knows. Their URIs have a sandbox's placeholders.

use crate::Sandbox;
use crate::cluster::{HOST, Hdfs};

/// Archives a file that holds `one`, and returns that file's URI.
pub fn write_file(sandbox: &Sandbox) -> String {
    let index = "\
        %2F dir 1000+493+alice+staff 0 0 f \n\
        %2Ff file part-0 0 3 1000+420+alice+staff \n";
    write(sandbox, index, "one") + "/f"
}

/// Archives a directory in which `f` holds `one` and `g` holds `three`, and returns that directory's URI.
pub fn write_directory(sandbox: &Sandbox) -> String {
    let index = "\
        %2F dir 1000+493+alice+staff 0 0 d \n\
        %2Fd dir 1000+493+alice+staff 0 0 f g \n\
        %2Fd%2Ff file part-0 0 3 1000+420+alice+staff \n\
        %2Fd%2Fg file part-0 3 5 1000+420+alice+staff \n";
    write(sandbox, index, "onethree") + "/d"
}

fn write(sandbox: &Sandbox, index: &str, data: &str) -> String {
    sandbox.write("a/x.har/_index", index);
    sandbox.write("a/x.har/_masterindex", format!("3 \n0 {} 0 {} \n", i32::MAX, index.len()));
    sandbox.write("a/x.har/part-0", data);
    format!("har://hdfs-{HOST}:{}{{root}}/x.har", Hdfs::A.rpc_port)
}
