//! Where stacks come from and what they are given, with real engines, git and Terragrunt.

mod estate;

mod discovery;
mod first_contact;
mod git;
mod initialising;
mod inputs;
mod odd_input;
mod terragrunt;
