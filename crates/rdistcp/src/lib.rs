pub mod command_line;
mod host;
pub use host::{Host, Invocation, Java, Level};
pub use tokio_util::sync::CancellationToken;
pub fn run(invocation: Invocation, host: &dyn Host, _interrupt: &CancellationToken) -> i32 {
    host.print(&format!("{:?}\n", invocation.args));
    -999
}
