package main

import (
	"context"
	"iter"

	"github.com/twmb/franz-go/pkg/kgo"
)

type franzGo struct{}

var franzCodecs = map[string]kgo.CompressionCodec{
	"none":   kgo.NoCompression(),
	"gzip":   kgo.GzipCompression(),
	"snappy": kgo.SnappyCompression(),
	"lz4":    kgo.Lz4Compression(),
	"zstd":   kgo.ZstdCompression(),
}

func (franzGo) produce(bootstrap []string, topic, codec string, records iter.Seq[pair], headers []pair) error {
	client, err := newFranzClient(kgo.SeedBrokers(bootstrap...), kgo.ProducerBatchCompression(franzCodecs[codec]))
	if err != nil {
		return err
	}
	defer client.Close()

	outcome := kgo.AbortingFirstErrPromise(client)
	for record := range records {
		next := &kgo.Record{Topic: topic, Key: record.key, Value: record.value}
		for _, header := range headers {
			next.Headers = append(next.Headers, kgo.RecordHeader{Key: string(header.key), Value: header.value})
		}
		client.Produce(context.Background(), next, outcome.Promise())
	}
	return outcome.Err()
}

func (franzGo) consume(bootstrap []string, topic, group string, count int) error {
	client, err := newFranzClient(
		kgo.SeedBrokers(bootstrap...), kgo.ConsumeTopics(topic), kgo.ConsumerGroup(group), kgo.DisableAutoCommit())
	if err != nil {
		return err
	}
	defer client.Close()

	for count > 0 {
		fetches := client.PollRecords(context.Background(), count)
		if err := fetches.Err(); err != nil {
			return err
		}
		for _, record := range fetches.Records() {
			var headers []pair
			for _, header := range record.Headers {
				headers = append(headers, pair{[]byte(header.Key), header.Value})
			}
			printRecord(record.Partition, record.Offset, pair{record.Key, record.Value}, headers)
			count--
		}
	}
	return client.CommitUncommittedOffsets(context.Background())
}
