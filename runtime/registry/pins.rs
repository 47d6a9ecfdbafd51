//! Earlier versions, named by number or label.

use std::sync::Arc;

use super::links::Linker;
use super::{Catalog, Registry, Version, stored_skill};
use crate::protocol::VersionRef;
use crate::skill::Run;
use crate::skill::workflow::Target;
use crate::store::StoreError;

impl Registry {
    /// A version of the skill that `serving` belongs to.
    pub async fn pinned(
        &self,
        serving: &Arc<Version>,
        wanted: &VersionRef,
    ) -> Result<Option<Arc<Version>>, StoreError> {
        if *wanted == VersionRef::Number(serving.number) {
            return Ok(Some(serving.clone()));
        }
        let catalog = self.catalog();
        if let Some(known) =
            catalog.pins.get(&Target { skill: serving.skill.name.clone(), version: Some(wanted.clone()) })
        {
            return Ok(Some(known.clone()));
        }
        let Some(version) = self.stored(serving, wanted).await? else { return Ok(None) };
        if version.skill.workflow().is_none() {
            return Ok(Some(version));
        }
        // An old workflow may have pins that no serving one has.
        let mut own = Catalog::new(catalog.versions().to_vec(), catalog.problems().to_vec());
        own.pins.clone_from(&catalog.pins);
        self.add_pins(&mut own, vec![version.clone()]).await?;
        Ok(Some(Linker::new(&own).link(&version)))
    }

    pub(super) async fn with_pins(&self, mut catalog: Catalog) -> Result<Catalog, StoreError> {
        let workflows =
            catalog.versions().iter().filter(|version| version.skill.workflow().is_some()).cloned().collect();
        self.add_pins(&mut catalog, workflows).await?;
        Ok(catalog)
    }

    /// Those of `workflows`, and of the workflows that they pin.
    async fn add_pins(&self, catalog: &mut Catalog, mut workflows: Vec<Arc<Version>>) -> Result<(), StoreError> {
        while let Some(version) = workflows.pop() {
            let targets: Vec<&Target> =
                version.skill.workflow().iter().flat_map(|it| it.calls()).map(|(_, target)| target).collect();
            for target in targets {
                if let (Some(wanted), Ok(serving)) = (&target.version, catalog.find(&target.skill))
                    && !catalog.pins.contains_key(target)
                    && let Some(pinned) = self.stored(serving, wanted).await?
                {
                    workflows.push(pinned.clone());
                    catalog.pins.insert(target.clone(), pinned);
                }
            }
        }
        Ok(())
    }

    async fn stored(&self, serving: &Arc<Version>, wanted: &VersionRef) -> Result<Option<Arc<Version>>, StoreError> {
        if *wanted == VersionRef::Number(serving.number) {
            return Ok(Some(serving.clone()));
        }
        let history = self.store.versions(&serving.skill.name).await?;
        let label = wanted.to_string();
        let is_labelled = |written: &Option<String>| {
            written.as_ref().is_some_and(|written| written.trim_start_matches('v') == label.trim_start_matches('v'))
        };
        let by_number = history.iter().find(|info| *wanted == VersionRef::Number(info.number));
        if by_number.is_none() && is_labelled(&serving.label) {
            return Ok(Some(serving.clone()));
        }
        let found = by_number.or_else(|| history.iter().find(|info| is_labelled(&info.label)));
        // A native skill's old code is no longer in the program.
        match found.filter(|_| serving.skill.run != Run::Native) {
            Some(info) => {
                let bundle = self.store.bundle(&serving.skill.name, info.number).await?;
                let version = |skill| {
                    Version::new(skill, info.number, info.digest.clone(), info.label.clone(), serving.path.clone())
                };
                Ok(stored_skill(&serving.skill.name, &bundle).map(version))
            }
            None => Ok(None),
        }
    }
}
