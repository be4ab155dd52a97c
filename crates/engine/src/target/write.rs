//! Gets a file to its name: whole, verified and with its attributes, or not at all.

use store::{Error, ErrorKind, Kind, Location, NewFile, Packet, Status, Writer};

use super::{Attributes, Target, sidecars};
use crate::model::{Claim, CopyError, Event, Existing, Head, MasterLink, OpenUpload, Opened, Placement, Version};

/// A file that is to be written.
#[derive(Clone)]
pub struct NewCopy<'a> {
    pub key: &'a str,
    pub destination: &'a Location,
    /// The file that it replaces or extends.
    pub existing: Option<&'a Status>,
    /// The length of the complete file. For a merged file, only whether it is large.
    pub len: u64,
    pub kind: WriteAs,
    /// It starts with all that `existing` holds, which therefore needs no backup.
    pub is_extension: bool,
    /// Present if a partial file is worth keeping. It is a digest of the source's version and the file's shape.
    pub tag: Option<String>,
}

impl NewCopy<'_> {
    fn opened(&self, link: &MasterLink) -> Opened {
        Opened {
            id: fastrand::u64(..),
            worker: link.worker,
            key: self.key.into(),
            destination: self.destination.uri.clone(),
            len: self.len,
            old: self.existing.map(Version::of),
            head: None,
            made: None,
            is_append: self.kind == WriteAs::Append,
            tag: self.tag.clone(),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum WriteAs {
    Copy,
    Append,
    /// Never written in place, even under `-direct`. Merged files and the ranges of large files are written so.
    Hidden,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Route {
    Temporary,
    Direct,
    Append,
    Object,
}

/// A file that is being written. [`Target::end`] must follow, whether or not the write succeeds.
pub struct Pending<'a> {
    link: &'a MasterLink,
    file: NewCopy<'a>,
    route: Route,
    /// Where the bytes go.
    pub path: Location,
    /// How many bytes are there already.
    pub start: u64,
    /// The file may have its final name, even if an error came back.
    pub may_be_published: bool,
    opened: Option<Opened>,
    upload: Option<String>,
    /// `None` until a call that creates or opens `path` is sent, and then whether that call has succeeded.
    is_created: Option<bool>,
    /// The inode that was made, or 0 if unknown.
    id: u64,
}

impl Pending<'_> {
    /// An object gets its name when its writer is closed.
    pub fn is_object(&self) -> bool {
        self.route == Route::Object
    }

    /// Whether the file is written under its final name.
    pub fn has_its_name(&self) -> bool {
        self.route != Route::Temporary
    }

    /// Whether another job has put its own file under the name.
    async fn is_replaced(&self) -> bool {
        self.path.stat().await.is_ok_and(|now| now.is_some_and(|now| self.id != 0 && now.id != self.id))
    }

    /// Call it after every call to the writer, even a failed one, since the writer may have begun an upload.
    pub fn watch(&mut self, writer: &dyn Writer) {
        if let Some(id) = writer.upload_id().filter(|&id| Some(id) != self.upload.as_deref()) {
            let (destination, worker) = (self.path.uri.clone(), Some(self.link.worker));
            // Saved at once, since not every store lets us list the uploads that a crash has left.
            drop(self.link.save(Event::UploadBegun(OpenUpload {
                id: id.into(),
                destination,
                worker,
                resumable: None,
            })));
            self.upload = Some(id.into());
        }
    }
}

impl Target {
    /// Chooses how and where the file is written. It changes nothing yet.
    pub fn begin<'a>(&self, link: &'a MasterLink, file: NewCopy<'a>) -> Pending<'a> {
        let route = match file.kind {
            _ if file.destination.is_object() => Route::Object,
            WriteAs::Append => Route::Append,
            WriteAs::Copy if self.spec.options.placement == Placement::Direct => Route::Direct,
            _ => Route::Temporary,
        };
        let path = if route == Route::Temporary { self.temporary(link, &file) } else { file.destination.clone() };
        let start = file.existing.filter(|_| route == Route::Append).map_or(0, |existing| existing.len);
        Pending {
            link,
            file,
            route,
            path,
            start,
            may_be_published: false,
            opened: None,
            upload: None,
            is_created: None,
            id: 0,
        }
    }

    /// A temporary name beside the destination, so that the file inherits the same group, ACL, policy and zone.
    fn temporary(&self, link: &MasterLink, file: &NewCopy) -> Location {
        file.destination.parent().join(&self.attempt.temporary_name(link.worker, file.tag.as_deref()))
    }

    pub fn kept(&self, destination: &Location, tag: &str) -> Location {
        destination.parent().join(&self.attempt.kept_name(tag))
    }

    /// Continues the partial file kept under a tag, if any. It gets this worker's name, and so is swept if we are lost.
    pub async fn take_kept(&self, pending: &mut Pending<'_>, tag: &str) -> Result<(), CopyError> {
        if matches!(pending.route, Route::Object | Route::Append) {
            return Ok(());
        }
        let before = (pending.route, std::mem::replace(&mut pending.path, self.temporary(pending.link, &pending.file)));
        (pending.route, pending.is_created) = (Route::Temporary, Some(false));
        match self.kept(pending.file.destination, tag).rename(&pending.path, false).await {
            Err(error) if error.is_missing() => {
                ((pending.route, pending.path), pending.is_created) = (before, None);
                return Ok(());
            }
            renamed => renamed?,
        }
        if pending.path.is_open().await? {
            pending.path.force_close().await?;
        }
        pending.start = pending.path.stat().await?.map_or(0, |status| status.len);
        if !(1..=pending.file.len).contains(&pending.start) {
            pending.start = 0;
            pending.path.delete(Kind::File).await?;
        }
        Ok(())
    }

    /// Opens a writer for the bytes from `pending.start` on. `first` is the first packet of those.
    pub async fn writer(
        &self,
        pending: &mut Pending<'_>,
        mut shape: NewFile,
        first: Option<&Packet>,
    ) -> Result<Box<dyn Writer>, CopyError> {
        let (file, route, path) = (pending.file.clone(), pending.route, pending.path.clone());
        let may_have_parts = route == Route::Object && self.spec.tuning.may_have_parts(file.len);
        if matches!(route, Route::Direct | Route::Append) || may_have_parts {
            let head = first.filter(|_| route == Route::Direct).map(|first| Head::of(&first.data));
            pending.opened = Some(self.announce(pending.link, &file, head).await?);
        }
        if matches!(route, Route::Direct | Route::Object) {
            self.prepare_to_replace(pending.link, &file).await?;
        }
        let attributes = shape.attributes.take().filter(|_| route == Route::Object);
        shape.attributes = sidecars::prepare(&path, attributes).await?;
        pending.is_created = Some(false);
        let storage_policy = shape.storage_policy;
        let writer = match pending.start {
            0 => path.create(&NewFile { overwrite: shape.overwrite && route != Route::Temporary, ..shape }).await,
            _ => path.cannot("append to", path.file_system()?.append(path.path()).await),
        };
        let writer = match writer {
            // The kept file cannot be appended to, so the next try starts from the beginning.
            Err(error) if error.kind == ErrorKind::Refused && route == Route::Temporary && pending.start > 0 => {
                return Err(Error { kind: ErrorKind::Changed, ..error }.into());
            }
            writer => writer.map_err(|error| named_for_destination(error, pending)),
        };
        // If a partial file cannot be removed, the next try must not take it for one that was there before.
        pending.may_be_published |=
            route == Route::Direct && !writer.as_ref().is_err_and(|error| is_refusal(error.kind));
        let writer = writer?;
        (pending.is_created, pending.id) = (Some(true), writer.status().id);
        if let Some(opened) = pending.opened.as_mut().filter(|_| route == Route::Direct && pending.id != 0) {
            opened.made = Some(pending.id);
            drop(pending.link.save(Event::Opened(opened.clone())));
        }
        pending.watch(&*writer);
        if let Some(policy) = storage_policy.filter(|&policy| policy != writer.status().storage_policy) {
            path.set(store::Attribute::StoragePolicy(policy)).await?;
        }
        if pending.start > 0 && writer.status().len != pending.start {
            path.cannot::<()>("append to", Err(Error::new(ErrorKind::Changed, "its length changed")))?;
        }
        Ok(writer)
    }

    /// Waits until the journal says that the destination itself is being written.
    pub(super) async fn announce(
        &self,
        link: &MasterLink,
        file: &NewCopy<'_>,
        head: Option<Head>,
    ) -> Result<Opened, CopyError> {
        let opened = Opened { head, ..file.opened(link) };
        match link.answer(link.save(Event::Opened(opened.clone()))).await {
            Ok(_) => Ok(opened),
            Err(error) => {
                link.record(Event::Closed(opened.id));
                Err(error)
            }
        }
    }

    /// Gives a closed and verified file its attributes, and then its name. `current` is its status.
    pub async fn publish(
        &self,
        pending: &mut Pending<'_>,
        current: &Status,
        attributes: &Attributes,
    ) -> Result<(), CopyError> {
        let file = pending.file.clone();
        if pending.route == Route::Object {
            return Ok(());
        }
        pending.link.check()?;
        attributes.apply(&pending.path, current).await.map_err(|error| named_for_destination(error, pending))?;
        if pending.route != Route::Temporary {
            return Ok(());
        }
        if file.existing.is_some() && file.len >= self.spec.tuning.large_from_bytes {
            refuse_open(file.destination).await?;
        }
        if file.is_extension {
            // The sources of the older part may be deleted already, so a power cut must not lose it.
            pending.path.cannot("sync", pending.path.file_system()?.sync(pending.path.path()).await)?;
        }
        self.prepare_to_replace(pending.link, &file).await?;
        // A file that has appeared meanwhile is not overwritten unseen: the next try decides about it.
        let renamed = pending.path.rename(file.destination, file.existing.is_some()).await;
        pending.may_be_published = renamed.as_ref().err().is_none_or(|error| error.kind != ErrorKind::AlreadyExists);
        Ok(renamed?)
    }

    /// Renames the file to its tag, where it waits for the join or for the next try.
    pub async fn keep(&self, pending: &Pending<'_>) -> store::Result<()> {
        let tag = pending.file.tag.as_deref().unwrap_or_default();
        pending.path.rename(&self.kept(pending.file.destination, tag), true).await
    }

    /// Concatenates the ranges kept under these tags to the end of the file.
    pub async fn join(&self, pending: &Pending<'_>, tags: &[String]) -> store::Result<()> {
        let (path, destination) = (&pending.path, pending.file.destination);
        let parts: Vec<String> = tags.iter().map(|tag| self.kept(destination, tag).path().into()).collect();
        destination.cannot("join", path.file_system()?.concat(path.path(), &parts).await)
    }

    /// Deletes kept ranges. What cannot be deleted now is left to the master.
    pub async fn discard_kept(&self, destination: &Location, tags: &[String]) {
        for tag in tags {
            self.kept(destination, tag).delete(Kind::File).await.ok();
        }
    }

    /// The last step before a destination is written: checks that we may go on, and backs up the old file.
    pub(super) async fn prepare_to_replace(&self, link: &MasterLink, file: &NewCopy<'_>) -> Result<(), CopyError> {
        link.check()?;
        if file.destination.is_object() && store::is_hidden_object(file.destination.uri.name()) {
            let reserved = Error::refused("in a bucket, rdistcp hides files of that name as its own; leave it out");
            file.destination.cannot::<()>("create", Err(reserved))?;
        }
        // What lies in a staged replacement is this job's own.
        if file.existing.is_some() && !file.is_extension && file.destination.uri == self.spec.work_path.join(file.key) {
            if self.spec.backup.is_some() && self.spec.options.existing == Existing::Overwrite {
                // Without the claim, a later attempt would back up our own copy, and push the real backup aside.
                link.answer(link.save(Event::Claimed(vec![Claim::new(file.key, file.len)]))).await?;
            }
            self.back_up(file.key, Kind::File).await?;
        }
        Ok(())
    }

    /// Removes what a failure has left, or keeps it for the next try. What fails here is left to the master.
    pub async fn end(&self, pending: Pending<'_>, failure: Option<&CopyError>) {
        let Pending { link, path, route, is_created, .. } = &pending;
        if let Some(id) = &pending.upload {
            self.end_upload(link, path, id, failure.is_none()).await;
        }
        let is_worth_keeping = pending.file.tag.is_some()
            && !matches!(failure.and_then(CopyError::kind), Some(ErrorKind::Corrupt | ErrorKind::Changed));
        let was_refused = failure.and_then(CopyError::kind).is_some_and(is_refusal);
        let is_settled = match (route, is_created) {
            _ if failure.is_none() => true,
            (_, None) => true,
            // A call whose answer was lost may have begun an upload.
            (Route::Object, _) => {
                if pending.opened.is_none() && pending.file.kind == WriteAs::Hidden {
                    link.record(Event::Opened(pending.file.opened(link)));
                }
                false
            }
            (Route::Direct | Route::Append, Some(false)) => match &pending.opened {
                // An append whose answer was lost may yet open the file, so the master has to look again.
                Some(opened) if !was_refused => {
                    self.cleanup().settle_opened(opened, true).await.is_ok() && *route == Route::Direct
                }
                _ => true,
            },
            // Whatever has arrived is still a prefix of the source.
            (Route::Append, _) => path.force_close().await.is_ok(),
            (Route::Direct, _) if pending.is_replaced().await => true,
            (Route::Temporary | Route::Direct, _) => {
                link.record(Event::Dirty(path.uri.parent()));
                is_worth_keeping && self.keep(&pending).await.is_ok() || path.delete(Kind::File).await.is_ok()
            }
        };
        if let Some(opened) = pending.opened.as_ref().filter(|_| is_settled) {
            link.record(Event::Closed(opened.id));
        }
    }

    /// Removes a copy that is proved corrupt if it is an object, which has had its name since it was closed.
    pub async fn reject(&self, copy: &Location) -> store::Result<()> {
        if copy.is_object() { copy.delete(Kind::File).await } else { Ok(()) }
    }
}

impl Pending<'_> {
    /// After a failure, [`Target::end`] then removes the file instead of keeping it for a later attempt.
    pub fn never_keep(&mut self) {
        self.file.tag = None;
    }
}

/// Whether the error proves that the store created nothing, so that a file of that name is not ours.
fn is_refusal(kind: ErrorKind) -> bool {
    matches!(kind, ErrorKind::AlreadyExists | ErrorKind::Open | ErrorKind::PermissionDenied)
}

pub async fn refuse_open(destination: &Location) -> store::Result<()> {
    match destination.is_open().await? {
        true => {
            destination.cannot("replace", Err(Error::new(ErrorKind::Open, "another client has it open for writing")))
        }
        false => Ok(()),
    }
}

/// Replaces the temporary name in an error message by the destination, which the user knows.
fn named_for_destination(error: Error, pending: &Pending) -> Error {
    let message = error.message.replacen(&pending.path.to_string(), &pending.file.destination.to_string(), 1);
    Error { message, ..error }
}
