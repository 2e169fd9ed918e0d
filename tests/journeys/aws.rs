//! The fixture of the journeys that need the AWS provider. Each engine run costs some 5 s, so each
//! of those journeys plays several cases.

use serde_json::{Value, json};

use crate::lab::{Engine, Moto, Root, project_path};

/// An engine run is over before it has made this much garbage. That saves a tenth of its time.
const LITTLE_COLLECTING: [(&str, &str); 2] = [("GOGC", "off"), ("GOMEMLIMIT", "768MiB")];

pub struct Estate {
    pub root: Root,
    pub moto: Moto,
}

impl Estate {
    /// These folders of `tests/estates`, copied into one root. Nothing is applied yet.
    pub fn written(engine: Engine, folders: &[&str]) -> Estate {
        let moto = Moto::start();
        let root = Root::new(engine).with_env(moto.env()).with_env(LITTLE_COLLECTING);
        for folder in folders {
            root.copy_estate(folder);
        }
        Estate { root, moto }
    }

    pub fn deployed(engine: Engine, folder: &str) -> Estate {
        let estate = Estate::written(engine, &[folder]);
        estate.root.deploy();
        estate
    }

    /// Runs a step of an estate's `edit.py`, and returns what it prints.
    #[track_caller]
    pub fn edit(&self, estate: &str, step: &str) -> String {
        let script = project_path("tests/estates").join(estate).join("edit.py");
        self.moto.script(self.root.path(), &script, &[step])
    }

    /// What the `look` step of an estate's `edit.py` sees in the cloud.
    #[track_caller]
    pub fn look(&self, estate: &str) -> Value {
        serde_json::from_str(&self.edit(estate, "look")).unwrap()
    }

    pub fn open_ssh_to_the_world(&self, group: &str) {
        let named = json!({ "Filters": [{ "Name": "group-name", "Values": [group] }] });
        let id =
            self.moto.call("ec2", "describe_security_groups", named)["SecurityGroups"][0]["GroupId"].take();
        let ssh = json!({ "IpProtocol": "tcp", "FromPort": 22, "ToPort": 22, "IpRanges": [{ "CidrIp": "0.0.0.0/0" }] });
        self.moto.call(
            "ec2",
            "authorize_security_group_ingress",
            json!({ "GroupId": id, "IpPermissions": [ssh] }),
        );
    }

    pub fn tag_log_group(&self, name: &str, tags: Value) {
        self.moto.call("logs", "tag_log_group", json!({ "logGroupName": name, "tags": tags }));
    }

    pub fn log_group_tags(&self, name: &str) -> Value {
        self.moto.call("logs", "list_tags_log_group", json!({ "logGroupName": name }))["tags"].take()
    }
}
