// Command driver drives franz-go or sarama, whichever its first argument names.
// The other arguments follow the contract in ../README.md.
package main

import (
	"bufio"
	"errors"
	"fmt"
	"iter"
	"log"
	"os"
	"strconv"
	"strings"
)

// A pair is a record's key and value, or a header's.
type pair struct{ key, value []byte }

type client interface {
	produce(bootstrap []string, topic, codec string, records iter.Seq[pair], headers []pair) error
	consume(bootstrap []string, topic, group string, count int) error
}

var clients = map[string]client{"franz-go": franzGo{}, "sarama": saramaClient{}}

func main() {
	if err := run(os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}

func run(args []string) error {
	usage := fmt.Errorf("cannot run %q: interop/README.md lists the commands", args)
	if len(args) < 5 || clients[args[0]] == nil {
		return usage
	}
	client, command, bootstrap, topic := clients[args[0]], args[1], strings.Split(args[2], ","), args[3]
	switch {
	case command == "produce":
		input := bufio.NewScanner(os.Stdin)
		records := func(yield func(pair) bool) {
			for input.Scan() && yield(split(input.Text(), "\t")) {
			}
		}
		var headers []pair
		for _, header := range args[5:] {
			headers = append(headers, split(header, "="))
		}
		err := client.produce(bootstrap, topic, args[4], records, headers)
		return errors.Join(err, input.Err())
	case command == "consume" && len(args) == 6:
		count, err := strconv.Atoi(args[5])
		if err != nil {
			return err
		}
		return client.consume(bootstrap, topic, args[4], count)
	}
	return usage
}

func split(text, separator string) pair {
	key, value, _ := strings.Cut(text, separator)
	return pair{[]byte(key), []byte(value)}
}

func printRecord(partition int32, offset int64, record pair, headers []pair) {
	var joined []string
	for _, header := range headers {
		joined = append(joined, fmt.Sprintf("%s=%s", header.key, header.value))
	}
	fmt.Printf("record\t%d\t%d\t%s\t%s\t%s\n",
		partition, offset, record.key, record.value, strings.Join(joined, ","))
}
