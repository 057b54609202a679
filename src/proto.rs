//! The Pub/Sub API's generated types: all that the relay and the simulator share.

tonic::include_proto!("eventbus.v1");
