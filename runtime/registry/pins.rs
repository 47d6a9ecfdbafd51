//! Versions other than the serving one: earlier ones named by number or label, and drafts.

use std::sync::Arc;

use super::links::Linker;
use super::{Catalog, Registry, Version, stored_skill};
use crate::protocol::{VersionInfo, VersionRef, VersionStatus};
use crate::skill::workflow::Target;
use crate::skill::{Run, Skill};
use crate::store::StoreError;

const MAX_REMEMBERED: usize = 256;

impl Registry {
    /// A version of the skill that `serving` belongs to, which was approved at some time.
    pub async fn pinned(
        &self,
        serving: &Arc<Version>,
        wanted: &VersionRef,
    ) -> Result<Option<Arc<Version>>, StoreError> {
        let wanted = wanted.clone().exact();
        if wanted == VersionRef::Number(serving.number) {
            return Ok(Some(serving.clone()));
        }
        let (catalog, target) =
            (self.catalog(), Target { skill: serving.skill.name.clone(), version: Some(wanted.clone()) });
        if let Some(known) =
            catalog.pins.get(&target).cloned().or_else(|| catalog.remembered.lock().get(&target).cloned())
        {
            return Ok(Some(known));
        }
        let Some(version) = self.approved(serving, &wanted).await? else { return Ok(None) };
        let version = self.linked(version).await?;
        let mut remembered = catalog.remembered.lock();
        if remembered.len() == MAX_REMEMBERED {
            remembered.clear();
        }
        Ok(Some(remembered.entry(target).or_insert(version).clone()))
    }

    /// The open draft, or an earlier one by its number.
    pub async fn draft(
        &self,
        name: &str,
        wanted: &VersionRef,
    ) -> Result<Option<(Arc<Version>, VersionInfo)>, StoreError> {
        let open = self.store.draft(name).await?;
        let is_wanted = |info: &VersionInfo| match wanted {
            VersionRef::Draft => Some(info.number) == open,
            VersionRef::Number(number) => info.number == *number && (info.status.is_draft() || Some(*number) == open),
            _ => false,
        };
        let Some(info) = self.store.versions(name).await?.into_iter().find(is_wanted) else { return Ok(None) };
        Ok(self.version(name, &info).await?.map(|version| (version, info)))
    }

    /// Any stored version, whatever its status. `None` if this program cannot read it.
    pub async fn version(&self, name: &str, info: &VersionInfo) -> Result<Option<Arc<Version>>, StoreError> {
        if let Some(serving) = self.catalog().get(name).filter(|serving| serving.number == info.number) {
            return Ok(Some(serving.clone()));
        }
        let Some(version) = self.load(name, info).await? else { return Ok(None) };
        self.linked(version).await.map(Some)
    }

    /// The catalogue as it would be if `skill` served, and its version there, which has the number 0.
    pub async fn with_candidate(&self, skill: Skill) -> Result<(Arc<Version>, Catalog), StoreError> {
        let (serving, candidate) = (self.catalog(), Version::new(skill, 0, String::new(), None, None));
        let others = serving.versions().iter().filter(|other| other.skill.name != candidate.skill.name).cloned();
        let catalog =
            self.with_pins(Catalog::new(others.chain([candidate.clone()]).collect(), Vec::new())).await?.linked();
        Ok((catalog.get(&candidate.skill.name).cloned().unwrap_or(candidate), catalog))
    }

    /// A workflow that is not serving, told what follows from its steps.
    async fn linked(&self, version: Arc<Version>) -> Result<Arc<Version>, StoreError> {
        let catalog = self.catalog();
        if version.skill.workflow().is_none() {
            return Ok(version);
        }
        let mut own = Catalog::new(catalog.versions().to_vec(), catalog.problems().to_vec());
        own.pins.clone_from(&catalog.pins);
        self.add_pins(&mut own, vec![version.clone()]).await?;
        Ok(Linker::new(&own).link(&version))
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
                    && let Some(pinned) = self.approved(serving, wanted).await?
                {
                    workflows.push(pinned.clone());
                    catalog.pins.insert(target.clone(), pinned);
                }
            }
        }
        Ok(())
    }

    /// A revoked version is found by its number, so that the gateway can say why it is refused.
    async fn approved(&self, serving: &Arc<Version>, wanted: &VersionRef) -> Result<Option<Arc<Version>>, StoreError> {
        if *wanted == VersionRef::Number(serving.number) {
            return Ok(Some(serving.clone()));
        }
        let history = self.store.versions(&serving.skill.name).await?;
        let label = wanted.to_string();
        let is_labelled = |written: &Option<String>| {
            let is_same = |written: &String| written.trim_start_matches('v') == label.trim_start_matches('v');
            *wanted != VersionRef::Draft && written.as_ref().is_some_and(is_same)
        };
        let by_number = history.iter().find(|info| *wanted == VersionRef::Number(info.number));
        if by_number.is_none() && is_labelled(&serving.label) {
            return Ok(Some(serving.clone()));
        }
        let by_label =
            || history.iter().find(|info| info.status == VersionStatus::Approved && is_labelled(&info.label));
        // A native skill's old code is no longer in the program.
        match by_number.or_else(by_label).filter(|info| info.approved_by.is_some() && serving.skill.run != Run::Native)
        {
            Some(info) => self.load(&serving.skill.name, info).await,
            None => Ok(None),
        }
    }

    async fn load(&self, name: &str, info: &VersionInfo) -> Result<Option<Arc<Version>>, StoreError> {
        let path = self.catalog().get(name).and_then(|serving| serving.path.clone());
        let version = |skill| Version::new(skill, info.number, info.digest.clone(), info.label.clone(), path);
        Ok(stored_skill(name, &self.store.bundle(name, info.number).await?).map(version))
    }
}
