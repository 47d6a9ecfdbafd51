//! Looks up the skills that workflows call: how risky that makes each workflow, and whether it can run at all.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use super::{Catalog, Version};
use crate::protocol::SideEffect;
use crate::skill::Run;
use crate::skill::workflow::{Links, Target};

/// How deep skills may call skills.
pub const MAX_NESTING: usize = 16;

pub struct Linker<'a> {
    catalog: &'a Catalog,
    /// The workflows being looked into, the outermost first.
    path: Vec<&'a Version>,
    known: HashMap<(&'a str, u32), Links>,
}

impl<'a> Linker<'a> {
    pub fn new(catalog: &'a Catalog) -> Self {
        Self { catalog, path: Vec::new(), known: HashMap::new() }
    }

    /// Any other kind of skill is returned as it is.
    pub fn link(&mut self, version: &'a Arc<Version>) -> Arc<Version> {
        let Some(links) = self.links_of(version) else { return version.clone() };
        let mut skill = version.skill.clone();
        if let Run::Workflow(workflow) = &mut skill.run {
            workflow.links = Some(links);
        }
        Version::new(skill, version.number, version.digest.clone(), version.label.clone(), version.path.clone())
    }

    fn links_of(&mut self, version: &'a Version) -> Option<Links> {
        let (workflow, key) = (version.skill.workflow()?, (&*version.skill.name, version.number));
        if let Some(links) = self.known.get(&key) {
            return Some(links.clone());
        }
        let mut fault = workflow.early_reference(&version.skill.parameters);
        let (mut side_effect, mut reached) = (SideEffect::Readonly, BTreeSet::new());
        self.path.push(version);
        for (step, target) in workflow.calls() {
            let below = self.follow(target).unwrap_or_else(|fault| Links {
                side_effect: SideEffect::Readonly,
                fault: Some(fault),
                reached: vec![target.skill.clone()],
            });
            fault = fault.or(below.fault.map(|fault| format!("step `{}`: {fault}", step.id)));
            side_effect = side_effect.max(below.side_effect);
            reached.extend(below.reached);
        }
        self.path.pop();
        let links = Links { side_effect, fault, reached: reached.into_iter().collect() };
        self.known.insert(key, links.clone());
        Some(links)
    }

    /// What one call of `target` amounts to.
    fn follow(&mut self, target: &Target) -> Result<Links, String> {
        let (serving, called) = (self.catalog.find(&target.skill)?, self.catalog.called_by(target)?);
        let name = &called.skill.name;
        if let Some(at) = self.path.iter().position(|above| above.skill.name == *name && above.number == called.number)
        {
            let cycle: Vec<&str> = self.path[at..].iter().map(|above| &*above.skill.name).chain([&**name]).collect();
            return Err(format!("the steps form a cycle, {}", cycle.join(" → ")));
        }
        if self.path.len() >= MAX_NESTING {
            return Err(format!("workflows are nested more than {MAX_NESTING} deep"));
        }
        let alone = || Links { side_effect: called.skill.side_effect(), fault: None, reached: Vec::new() };
        let mut links = self.links_of(called).unwrap_or_else(alone);
        // A pin runs under the stricter of its own and the current side effect.
        let current = if serving.skill.workflow().is_some() {
            let is_open = self.path.iter().any(|above| std::ptr::eq(*above, &**serving));
            (!is_open).then(|| self.links_of(serving)).flatten().map(|links| links.side_effect)
        } else {
            Some(serving.skill.side_effect())
        };
        let others = [called.skill.declared_side_effect, serving.skill.declared_side_effect, current];
        links.side_effect = others.into_iter().flatten().fold(links.side_effect, Ord::max);
        links.reached.push(name.clone());
        Ok(links)
    }
}
