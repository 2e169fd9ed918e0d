//! Where stacks come from and what they are given, with real engines, git and Terragrunt.

pub mod estate;

mod deployers_folder;
mod discovery;
mod first_contact;
mod git;
mod initialising;
mod inputs;
mod moving_modules;
mod odd_input;
mod terragrunt;
