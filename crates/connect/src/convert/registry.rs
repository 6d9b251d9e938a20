//! Avro, Protobuf and JSON Schema, with their schemas in the registry.

use std::collections::HashMap;

use moldau_formats::registry::{Definition, Registry, RegistryConfig};
use moldau_formats::serializers::{Decoder, Encoder, Part, SubjectStrategy};
use moldau_formats::{Schema, SchemaType, Type, frame};

use crate::{Config, Datum, Error, Result, Setting};

const STRATEGIES: &[&str] = &["TopicNameStrategy", "RecordNameStrategy", "TopicRecordNameStrategy"];
/// Past so many schemas, it starts afresh.
const MAX_REMEMBERED: usize = 256;

pub(super) const SETTINGS: &[Setting] = &[
    Setting::text("schema.registry.url", "The registry, if it is not the worker's."),
    Setting::secret("basic.auth.user.info", "`USER:PASSWORD` for that registry."),
    Setting::flag(
        "auto.register.schemas",
        "Whether a schema that its subject lacks is registered.",
    )
    .default("true"),
    Setting::flag(
        "use.latest.version",
        "Without registering, writes with the subject's latest schema.",
    ),
    Setting::flag("normalize.schemas", "Has the registry normalize schemas."),
    Setting::choice("key.subject.name.strategy", STRATEGIES, "How the subject of keys is named."),
    Setting::choice(
        "value.subject.name.strategy",
        STRATEGIES,
        "How the subject of values is named.",
    ),
];

pub(crate) struct RegistryConverter {
    kind: SchemaType,
    part: Part,
    config: Config,
    registry: Registry,
    decoder: Decoder,
    /// By a schema's id, and a Protobuf message's name.
    types: HashMap<i32, Vec<(Option<String>, Type)>>,
    encoders: Vec<(Option<Type>, Encoder)>,
}

impl RegistryConverter {
    pub(super) fn new(
        kind: SchemaType,
        config: &Config,
        part: Part,
        usual: Option<&Registry>,
    ) -> Result<Self> {
        let registry = match (config.get("schema.registry.url"), usual) {
            (Some(url), _) => {
                let mut settings = RegistryConfig::new(url);
                if let Some((user, password)) = config.text("basic.auth.user.info").split_once(':')
                {
                    settings = settings.with_password(user, password);
                }
                Registry::with_config(&settings)
                    .map_err(|it| Error::setting("schema.registry.url", it))?
            }
            (None, Some(usual)) => usual.clone(),
            (None, None) => {
                return Err(Error::setting(
                    "schema.registry.url",
                    "this worker has no registry; name one",
                ));
            }
        };
        let (decoder, config) = (Decoder::new(&registry), config.clone());
        Ok(Self {
            kind,
            part,
            config,
            registry,
            decoder,
            types: HashMap::new(),
            encoders: Vec::new(),
        })
    }

    pub(super) fn read(&mut self, bytes: &[u8]) -> Result<Datum> {
        let (value, (id, rest)) = (self.decoder.decode(bytes)?, frame::split(bytes)?);
        let whole = self
            .registry
            .cached_schema(id)
            .ok_or_else(|| Error::passing("the schema has left the cache"))?;
        let schema = frame::open(&whole, rest).map_or(whole, |it| it.0);
        if self.types.len() > MAX_REMEMBERED {
            self.types.clear();
        }
        let known = self.types.entry(id).or_default();
        let ty = match known.iter().find(|it| it.0.as_deref() == schema.name()) {
            Some((_, ty)) => ty.clone(),
            None => known.push_mut((schema.name().map(Into::into), schema.to_type()?)).1.clone(),
        };
        // JSON does not say by itself which of its objects are structs, or which numbers are times.
        let value = if schema.kind() == SchemaType::Json { ty.conform(value)? } else { value };
        Ok(Datum::new(value, ty))
    }

    pub(super) fn write(&mut self, topic: &str, datum: &Datum, out: &mut Vec<u8>) -> Result<()> {
        if let Some((_, encoder)) = self.encoders.iter().rfind(|it| it.0 == datum.ty) {
            return Ok(encoder.encode(topic, &datum.value, out)?);
        }
        if self.encoders.len() > MAX_REMEMBERED {
            self.encoders.clear();
        }
        let encoder = self.encoder(datum.ty.as_ref())?;
        Ok(self.encoders.push_mut((datum.ty.clone(), encoder)).1.encode(
            topic,
            &datum.value,
            out,
        )?)
    }

    fn encoder(&self, ty: Option<&Type>) -> Result<Encoder> {
        let Self { kind, part, config, registry, .. } = self;
        let registers = config.flag("auto.register.schemas");
        let encoder = match ty {
            _ if !registers && config.flag("use.latest.version") => Encoder::latest(registry),
            Some(ty) => {
                // Null is written as a tombstone, so the schema needs no room for it.
                let name = if *kind == SchemaType::Avro {
                    "io.confluent.connect.avro.ConnectDefault"
                } else {
                    "ConnectDefault1"
                };
                let schema = Schema::from_type(*kind, &ty.kind.clone().required(), name)?;
                Encoder::new(registry, Definition::new(*kind, schema.to_string()))
            }
            None => {
                return Err(Error::new(
                    "it has no schema; use the JSON converter, or a registered schema with `use.latest.version` \
                     and `auto.register.schemas=false`",
                ));
            }
        };
        let strategy = match config.choice(&format!("{}.subject.name.strategy", part.name())) {
            "RecordNameStrategy" => SubjectStrategy::Record,
            "TopicRecordNameStrategy" => SubjectStrategy::TopicRecord,
            _ => SubjectStrategy::Topic,
        };
        Ok(encoder
            .part(*part)
            .strategy(strategy)
            .auto_register(registers)
            .normalize(config.flag("normalize.schemas")))
    }
}
