//! Starting a container on its NodeManager.

use std::time::Duration;

use hadoop_rpc::{Client, Error, Identity, RemoteException, Security, Service, Token};

use crate::proto::{Container, LaunchContext, StartReply, StartRequest, start_request};

pub async fn start_container(container: Container, node_token: Token, context: LaunchContext) -> Result<(), Error> {
    let service = Service {
        role: "NodeManager",
        protocol: "org.apache.hadoop.yarn.api.ContainerManagementProtocolPB",
        addresses: vec![container.node.to_string()],
        call_timeout: Duration::from_secs(30),
        delivery_limit: Duration::from_secs(20),
        patience: Duration::from_secs(30),
        awaits_first_answer: false,
        caller_context: None,
        // The request carries the job's secrets.
        security: Security::strongest(),
    };
    let client = Client::new(service, Identity { token: Some(node_token), ..Identity::default() });
    let request = StartRequest { starts: vec![start_request::Start { context, token: container.token }] };
    let reply: StartReply = client.call("startContainers", &request).await?;
    match reply.refusals.first().map(|refusal| refusal.exception.message()) {
        Some(message) => Err(Error::Remote(RemoteException::new("YarnException", message))),
        None => Ok(()),
    }
}
