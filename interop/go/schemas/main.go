// Command schemas drives franz-go's sr package. The contract is in ../../README.md.
package main

import (
	"bufio"
	"context"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"

	"github.com/twmb/franz-go/pkg/sr"
)

var ctx = context.Background()

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func main() {
	command, client, name := os.Args[1], must(sr.NewClient(sr.URLs(os.Args[2]))), os.Args[3]
	if command == "manage" {
		check(json.NewEncoder(os.Stdout).Encode(manage(client, name)))
		return
	}
	var serde sr.Serde
	if command == "encode" {
		learn(client, &serde, register(client, name, os.Args[4], os.Args[5]))
	}
	input := bufio.NewScanner(os.Stdin)
	for input.Scan() {
		var value order
		if command == "encode" {
			check(json.Unmarshal(input.Bytes(), &value))
			fmt.Printf("%x\n", must(serde.Encode(value)))
			continue
		}
		data := must(hex.DecodeString(input.Text()))
		id, _, err := serde.DecodeID(data)
		check(err)
		learn(client, &serde, id)
		check(serde.Decode(data, &value))
		check(json.NewEncoder(os.Stdout).Encode(value))
	}
	check(input.Err())
}

func register(client *sr.Client, topic, kind, directory string) int {
	var schema sr.Schema
	check(schema.Type.UnmarshalText([]byte(kind)))
	suffix := map[string]string{"AVRO": ".avsc", "PROTOBUF": ".proto", "JSON": ".json"}[kind]
	name := "customer" + suffix
	schema.Schema = string(must(os.ReadFile(filepath.Join(directory, name))))
	if kind == "AVRO" {
		name = "shop.Customer"
	}
	customer := must(client.CreateSchema(ctx, name, schema))
	schema.Schema = string(must(os.ReadFile(filepath.Join(directory, "order"+suffix))))
	schema.References = []sr.SchemaReference{{Name: name, Subject: name, Version: customer.Version}}
	return must(client.CreateSchema(ctx, topic+"-value", schema)).ID
}

func refusal[T any](_ T, err error) int {
	if refused, ok := errors.AsType[*sr.ResponseError](err); ok {
		return refused.ErrorCode
	}
	return 0
}

func manage(client *sr.Client, subject string) map[string]any {
	first, second, unfit := sr.Schema{Schema: `"int"`}, sr.Schema{Schema: `"long"`}, sr.Schema{Schema: `"string"`}
	older, newer := must(client.CreateSchema(ctx, subject, first)), must(client.CreateSchema(ctx, subject, second))
	fits := func(schema sr.Schema) bool { return must(client.CheckCompatibility(ctx, subject, -1, schema)).Is }
	seen := map[string]any{
		"refused":    refusal(client.CreateSchema(ctx, subject, unfit)),
		"compatible": []bool{fits(second), fits(unfit)},
		"latest":     must(client.SchemaByVersion(ctx, subject, -1)).ID == newer.ID,
		"found":      must(client.LookupSchema(ctx, subject, first)).Version,
		"text":       must(client.SchemaTextByID(ctx, newer.ID)),
		"listed":     slices.Contains(must(client.Subjects(ctx)), subject),
		"used":       slices.Contains(must(client.SubjectsByID(ctx, older.ID)), subject),
	}
	check(client.SetCompatibility(ctx, sr.SetCompatibility{Level: sr.CompatNone}, subject)[0].Err)
	seen["level"] = client.Compatibility(ctx, subject)[0].Level
	check(client.SetMode(ctx, sr.ModeReadOnly, subject)[0].Err)
	seen["frozen"] = refusal(client.CreateSchema(ctx, subject, unfit))
	check(client.ResetMode(ctx, subject)[0].Err)
	must(client.CreateSchema(ctx, subject, unfit))
	check(client.DeleteSchema(ctx, subject, 1, sr.SoftDelete))
	seen["versions"] = must(client.SubjectVersions(ctx, subject))
	seen["deleted"] = must(client.DeleteSubject(ctx, subject, sr.SoftDelete))
	seen["gone"] = refusal(client.SubjectVersions(ctx, subject))
	return seen
}
