package main

import (
	"encoding/json"

	"github.com/bufbuild/protocompile"
	"github.com/hamba/avro/v2"
	"github.com/twmb/franz-go/pkg/sr"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/dynamicpb"
)

type order struct {
	ID       int      `avro:"id" json:"id"`
	Price    float64  `avro:"price" json:"price"`
	Items    []string `avro:"items" json:"items"`
	Customer struct {
		Name    string `avro:"name" json:"name"`
		Regular bool   `avro:"regular" json:"regular"`
	} `avro:"customer" json:"customer"`
}

// learn compiles the texts that the registry returns, which tests them too.
func learn(client *sr.Client, serde *sr.Serde, id int) {
	schema := must(client.SchemaByID(ctx, id))
	imports := map[string]string{}
	for _, it := range schema.References {
		imports[it.Name] = must(client.SchemaTextByVersion(ctx, it.Subject, it.Version))
	}
	switch schema.Type {
	case sr.TypeAvro:
		serde.Register(id, order{}, avroCodec(schema.Schema, imports)...)
	case sr.TypeProtobuf:
		serde.Register(id, order{}, protobufCodec(schema.Schema, imports)...)
	default:
		serde.Register(id, order{}, sr.EncodeFn(json.Marshal), sr.DecodeFn(json.Unmarshal))
	}
}

func avroCodec(text string, imports map[string]string) []sr.EncodingOpt {
	for _, imported := range imports {
		must(avro.Parse(imported))
	}
	schema := must(avro.Parse(text))
	return []sr.EncodingOpt{
		sr.EncodeFn(func(value any) ([]byte, error) { return avro.Marshal(schema, value) }),
		sr.DecodeFn(func(data []byte, value any) error { return avro.Unmarshal(schema, data, value) }),
	}
}

func protobufCodec(text string, files map[string]string) []sr.EncodingOpt {
	files["order.proto"] = text
	sources := protocompile.SourceResolver{Accessor: protocompile.SourceAccessorFromMap(files)}
	compiler := protocompile.Compiler{Resolver: &sources}
	descriptor := must(compiler.Compile(ctx, "order.proto"))[0].Messages().Get(0)
	return []sr.EncodingOpt{
		sr.Index(0),
		sr.EncodeFn(func(value any) ([]byte, error) {
			message := dynamicpb.NewMessage(descriptor)
			check(protojson.Unmarshal(must(json.Marshal(value)), message))
			return proto.Marshal(message)
		}),
		sr.DecodeFn(func(data []byte, value any) error {
			message := dynamicpb.NewMessage(descriptor)
			check(proto.Unmarshal(data, message))
			return json.Unmarshal(must(protojson.Marshal(message)), value)
		}),
	}
}
