//! Whether the NVSwitches are set up. Until they are, CUDA fails with error 802.

use super::each_gpu;
use crate::health::Finding;
use crate::health::quick::{Fleet, Machine};

const FIX: &str = "start nvidia-fabricmanager, in exactly the driver's version; in a rack, check the switch trays";

pub fn judge(machine: &Machine, _: &Fleet) -> Option<Finding> {
    // From Hopper on the GPUs say so themselves, also where the manager runs on another machine.
    if machine.gpus().iter().any(|gpu| gpu.get("Fabric/State").is_some_and(|state| state != "Not Supported")) {
        return each_gpu(machine, "Fabric", |gpu| match (gpu.get("Fabric/State"), gpu.get("Fabric/Status")) {
            (Some("Completed"), Some("Success")) => {
                match (gpu.get("Fabric/Health/Summary"), gpu.get("Fabric/Health/Bandwidth")) {
                    (Some("Unhealthy"), _) => Finding::fail("calls its NVLink fabric unhealthy", FIX),
                    (Some("Limited Capacity"), _) | (_, Some("Degraded")) => {
                        Finding::warn("has a degraded NVLink fabric", FIX)
                    }
                    _ => Finding::pass("every GPU has joined the NVLink fabric"),
                }
            }
            (state, status) => {
                let said: Vec<&str> = state.into_iter().chain(status).collect();
                Finding::fail(format!("has not joined the NVLink fabric ({})", said.join(", ")), FIX)
            }
        });
    }
    (machine.has("nvswitch") && !machine.is_simulated()).then(|| match machine.has("fabric_manager") {
        true => Finding::pass("Fabric Manager runs"),
        false if machine.has("confined") => {
            Finding::unknown("Fabric Manager cannot be seen from this container or job", "check on the host")
        }
        false => Finding::fail("the node has NVSwitches, but Fabric Manager does not run", FIX),
    })
}
