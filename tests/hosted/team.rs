//! One team's checkout of a root on the light cloud, whose state is hosted. Its driftd has no configuration.

use serde_json::Value;

use super::server::Server;
use crate::lab::{Driftd, Engine, Fault, Output, Process, RestCloud, Root};

pub struct Team {
    pub root: Root,
    pub driftd: Driftd,
}

impl Team {
    pub fn new(engine: Engine, server: &Server, cloud: &RestCloud, code: &[String]) -> Team {
        let root = Root::new(engine);
        root.write("backend.tf", &server.backend()).write("provider.tf", &cloud.provider());
        root.write("main.tf", &code.concat()).init();
        Team { driftd: Driftd::beside(&root).with_engine(engine.path()), root }
    }

    pub fn edit(&self, code: &[String]) -> &Team {
        self.root.write("main.tf", &code.concat());
        self
    }

    pub fn start(&self, arguments: &[&str]) -> Process {
        self.driftd.spawn(&[&["apply", self.root.dir(), "--yes", "--format", "json"], arguments].concat())
    }

    #[track_caller]
    pub fn apply(&self, arguments: &[&str]) -> Output {
        self.start(arguments).wait()
    }

    /// Starts an apply, and returns once the cloud holds up its request for this object.
    #[track_caller]
    pub fn start_stalled(&self, cloud: &RestCloud, method: &str, id: &str) -> Process {
        let before = cloud.count(method, id);
        cloud.inject(method, id, Fault::Stall);
        let mut apply = self.start(&[]);
        apply.wait_until("the apply to reach the cloud", || cloud.count(method, id) > before);
        apply
    }

    /// The engine's own word that state, code and cloud agree.
    #[track_caller]
    pub fn assert_converged(&self) {
        self.root.run(&["plan", "-detailed-exitcode"]).exits(0);
    }
}

pub fn object(name: &str, value: u32) -> String {
    RestCloud::resource(name, &value.to_string(), "")
}

pub fn object_after(name: &str, value: u32, dependency: &str) -> String {
    RestCloud::resource(name, &value.to_string(), &format!("depends_on = [restapi_object.{dependency}]"))
}

/// The names of a state's resources, in its order.
pub fn names(state: &Value) -> Vec<&str> {
    state["resources"].as_array().unwrap().iter().map(|resource| resource["name"].as_str().unwrap()).collect()
}
