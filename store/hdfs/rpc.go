package hdfs

import (
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"google.golang.org/protobuf/encoding/protowire"
)

// This file makes the NameNode calls that the client library does not offer. The numbers of
// the fields are those of Hadoop's RpcHeader, ProtobufRpcEngine and ClientNamenodeProtocol.

const (
	// preamble is the magic word, the protocol's version, the default service class and "no SASL".
	preamble       = "hrpc\x09\x00\x00"
	clientProtocol = "org.apache.hadoop.hdfs.protocol.ClientProtocol"
	// contextCall is the id of the frame that names the user.
	contextCall = -3
	maxReply    = 1 << 20
)

var errMalformed = errors.New("the NameNode's reply is malformed")

// isFileClosed is false while a writer has the file open. Its size and time then say nothing of what is to come.
func (c *connection) isFileClosed(path string) (bool, error) {
	reply, err := c.invoke("isFileClosed", message{}.text(1, path))
	if err != nil {
		return false, err
	}
	return reply.numbers[1] != 0, nil
}

// createReplicated makes an empty file that is replicated, even in an erasure-coded directory.
func (c *connection) createReplicated(path string) error {
	const create, shouldReplicate, encryptionZones = 0x01, 0x80, 2
	defaults, err := c.ServerDefaults()
	if err != nil {
		return err
	}
	request := message{}.text(1, path).text(2, string(message{}.number(1, fileMode))).text(3, c.Name()).
		number(4, create|shouldReplicate).number(5, 0).
		number(6, uint64(defaults.Replication)).number(7, uint64(defaults.BlockSize)).number(8, encryptionZones)
	if _, err := c.invoke("create", request); err != nil {
		return err
	}
	_, err = c.invoke("complete", message{}.text(1, path).text(2, c.Name()))
	return err
}

// invoke makes one call to the NameNode that the library last spoke to. It needs a
// socket of its own, because the library renews its leases on the other at any time.
func (c *connection) invoke(method string, request message) (fields, error) {
	socket, err := c.dial(c.life, "tcp", *c.nameNode.Load())
	if err != nil {
		return fields{}, err
	}
	defer func() { _ = socket.Close() }()

	clientID := rand.Text()[:16]
	header := func(call int64) message {
		const protobufCall, finalPacket = 2, 0
		return message{}.number(1, protobufCall).number(2, finalPacket).
			number(3, protowire.EncodeZigZag(call)).text(4, clientID)
	}
	user := message{}.text(2, string(message{}.text(1, c.User()))).text(3, clientProtocol)
	out := appendFrame([]byte(preamble), header(contextCall), user)
	out = appendFrame(out, header(0), message{}.text(1, method).text(2, clientProtocol).number(3, 1), request)
	if _, err := socket.Write(out); err != nil {
		return fields{}, err
	}
	return readReply(socket)
}

func appendFrame(out []byte, messages ...message) []byte {
	var body []byte
	for _, m := range messages {
		body = protowire.AppendBytes(body, m)
	}
	return append(binary.BigEndian.AppendUint32(out, uint32(len(body))), body...)
}

func readReply(socket io.Reader) (fields, error) {
	var size uint32
	if err := binary.Read(socket, binary.BigEndian, &size); err != nil {
		return fields{}, err
	}
	if size > maxReply {
		return fields{}, errMalformed
	}
	frame := make([]byte, size)
	if _, err := io.ReadFull(socket, frame); err != nil {
		return fields{}, err
	}
	header, rest, err := parseMessage(frame)
	if err != nil {
		return fields{}, err
	}
	if failed := header.numbers[2] != 0; failed {
		return fields{}, exception{class: header.texts[4], message: header.texts[5]}
	}
	reply, _, err := parseMessage(rest)
	return reply, err
}

// exception is what the NameNode threw.
type exception struct{ class, message string }

func (e exception) Error() string     { return fmt.Sprintf("%s: %s", e.class, e.message) }
func (e exception) Exception() string { return e.class }
func (e exception) Message() string   { return e.message }

// message is an encoded protocol buffer. Its methods append a field.
type message []byte

func (m message) text(field protowire.Number, value string) message {
	return protowire.AppendString(protowire.AppendTag(m, field, protowire.BytesType), value)
}

func (m message) number(field protowire.Number, value uint64) message {
	return protowire.AppendVarint(protowire.AppendTag(m, field, protowire.VarintType), value)
}

// fields is a decoded protocol buffer.
type fields struct {
	numbers map[protowire.Number]uint64
	texts   map[protowire.Number]string
}

// parseMessage decodes the first message of a frame, and returns what follows it.
func parseMessage(frame []byte) (fields, []byte, error) {
	data, length := protowire.ConsumeBytes(frame)
	if length < 0 {
		return fields{}, nil, errMalformed
	}
	parsed := fields{numbers: map[protowire.Number]uint64{}, texts: map[protowire.Number]string{}}
	for len(data) > 0 {
		field, kind, size := protowire.ConsumeField(data)
		if size < 0 {
			return fields{}, nil, errMalformed
		}
		value := data[protowire.SizeTag(field):size]
		switch kind {
		case protowire.VarintType:
			parsed.numbers[field], _ = protowire.ConsumeVarint(value)
		case protowire.BytesType:
			parsed.texts[field], _ = protowire.ConsumeString(value)
		}
		data = data[size:]
	}
	return parsed, frame[length:], nil
}
