//! Starts the keeper's threads. Only that shows whether the host has a seccomp listener and a network
//! namespace to give.

use crate::broker::{Broker, NoListener};
use crate::error::{Error, reason};
use crate::host::Lacks;
use crate::network::{self, Network, StartError};
use crate::plan::{NetworkBackend, Plan};
use crate::settings::Settings;
use rustix::process::Pid;

pub struct Threads {
    pub(super) broker: Option<Broker>,
    pub(super) network: Option<Network>,
}

pub enum ThreadsError {
    /// The plan counted on something that the host lacks, and which is now noted there.
    PlanAgain,
    Failed(Error),
}

impl Threads {
    /// Call it on the thread that will start the job, which it may move into a network namespace.
    pub fn start(
        settings: &Settings,
        plan: &Plan,
        lacks: &mut Lacks,
    ) -> Result<Self, ThreadsError> {
        // First, since there is no way back out of the namespace.
        let broker = match (!plan.services.is_empty()).then(Broker::new).transpose() {
            Ok(broker) => broker,
            Err(NoListener::Thread(error)) => return Err(ThreadsError::Failed(error)),
            Err(why) => {
                lacks.listener = Some(why.to_string());
                return Err(ThreadsError::PlanAgain);
            }
        };
        let rules = settings.containment.network.as_ref().zip(plan.network);
        let network = match rules
            .map(|(rules, backend)| network::start(rules, backend == NetworkBackend::Namespace))
            .transpose()
        {
            Ok(network) => network,
            Err(StartError::Failed(error)) => return Err(ThreadsError::Failed(error)),
            Err(StartError::NoNamespace(errno)) => {
                lacks.network_namespace = Some(reason(errno));
                return Err(ThreadsError::PlanAgain);
            }
        };
        Ok(Self { broker, network })
    }

    /// A signal to one of these is one to the keeper.
    pub(super) fn ids(&self) -> Vec<Pid> {
        let network = self.network.iter().flat_map(|network| &network.threads);
        network
            .copied()
            .chain(self.broker.as_ref().map(Broker::thread_id))
            .collect()
    }
}
