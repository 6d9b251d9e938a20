//! Examines a node, whether it runs or not, and changes nothing. Each area has a file.

mod certificates;
mod disk;
mod listeners;
mod quorum;
mod settings;

use std::fmt::{self, Display};

use crate::{Options, admin};

/// What a node's settings, files and peers say about it.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Report {
    /// Whether a process holds its data directory.
    pub is_running: bool,
    pub findings: Vec<Finding>,
}

#[derive(Debug)]
#[non_exhaustive]
pub struct Finding {
    pub area: Area,
    pub level: Level,
    /// Unless all is well, the cause and the cure.
    pub message: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Area {
    Settings,
    Listeners,
    Disk,
    Certificates,
    Quorum,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Level {
    Ok,
    /// The node serves, but is exposed or will soon be in trouble.
    Warning,
    /// The node cannot start, or cannot serve.
    Fault,
}

/// Takes the findings of one area.
pub struct Notes<'a> {
    area: Area,
    findings: &'a mut Vec<Finding>,
}

impl Report {
    /// Blocks its thread on files and name lookups, and waits some seconds for silent peers.
    pub async fn examine(&mut self, options: &Options) {
        let (settings, host) = (&options.settings, options.host.as_deref());
        let home = disk::check(&mut self.about(Area::Disk), options);
        let is_running = home.as_ref().is_some_and(|home| home.is_locked);
        self.is_running = is_running;
        let planned = crate::listeners::plan(settings, host).unwrap_or_else(|error| {
            self.about(Area::Listeners).fault(error);
            Vec::new()
        });
        let admin = admin::endpoints(settings, host);

        listeners::check(&mut self.about(Area::Listeners), settings, &planned, &admin, is_running);
        certificates::check(&mut self.about(Area::Certificates), settings, &planned, &admin);
        // After those, so that a fault which both find is filed under the certificates.
        let is_sound = settings::check(&mut self.about(Area::Settings), settings, &planned);
        let mut notes = self.about(Area::Quorum);
        match home.filter(|_| is_sound) {
            Some(home) => quorum::check(&mut notes, settings, &planned, &home).await,
            None => notes.warn("it was not checked; mend the faults above, and run this again"),
        }
        self.findings.sort_by_key(|finding| finding.area);
    }

    pub fn about(&mut self, area: Area) -> Notes<'_> {
        Notes { area, findings: &mut self.findings }
    }

    pub fn count(&self, level: Level) -> usize {
        self.findings.iter().filter(|finding| finding.level == level).count()
    }
}

impl Notes<'_> {
    pub fn ok(&mut self, message: impl Display) {
        self.add(Level::Ok, message);
    }

    pub fn warn(&mut self, message: impl Display) {
        self.add(Level::Warning, message);
    }

    pub fn fault(&mut self, message: impl Display) {
        self.add(Level::Fault, message);
    }

    /// Listeners often share their files, and one finding serves them all.
    fn add(&mut self, level: Level, message: impl Display) {
        let message = message.to_string();
        if !self.findings.iter().any(|earlier| earlier.message == message) {
            self.findings.push(Finding { area: self.area, level, message });
        }
    }

    fn has_fault(&self) -> bool {
        self.findings.iter().any(|it| it.area == self.area && it.level == Level::Fault)
    }
}

impl Display for Area {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Settings => "settings",
            Self::Listeners => "listeners",
            Self::Disk => "disk",
            Self::Certificates => "certificates",
            Self::Quorum => "quorum",
        })
    }
}

impl Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Ok => "ok",
            Self::Warning => "warning",
            Self::Fault => "fault",
        })
    }
}
