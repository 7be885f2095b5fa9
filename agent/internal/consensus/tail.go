package consensus

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"syscall"

	"github.com/hashicorp/go-msgpack/v2/codec"
	"github.com/hashicorp/raft"

	"covey/agent/internal/disk"
)

// The tail's file is a title block, and then records. Each begins a block, so
// that a torn write cannot harm the one before it: mark, length, checksum, entries.
const (
	tailTitle  = "covey raft tail\n"
	blockBytes = 4 << 10
	// Room for some dozens of commits, over which one write to boltdb is then spread.
	tailBytes = 64 * blockBytes
	// Commands are JSON, which cannot hold this, so the remains of an old record never pass for a new one.
	recordMark      = "\x00rec"
	recordHeadBytes = len(recordMark) + 4 + 4
)

var entryCodec codec.MsgpackHandle

// tail is a file of a fixed size for the newest entries. A write to it changes
// no metadata and waits for the disk once, where boltdb waits twice.
type tail struct {
	file *os.File
	// end is where the next record goes.
	end int
}

// createTail writes every block, so that later writes need no room on the disk.
func createTail(path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	content := make([]byte, tailBytes)
	copy(content, tailTitle)
	_, err = file.Write(content)
	return errors.Join(err, file.Sync(), file.Close(), disk.SyncDir(filepath.Dir(path)))
}

// openTail returns the entries that follow an index. Records that begin at or before it are spent.
func openTail(path string, after uint64) (t *tail, entries []*raft.Log, err error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, nil, err
	}
	if len(content) != tailBytes || !bytes.HasPrefix(content, []byte(tailTitle)) {
		return nil, nil, errors.New("it is cut short or overwritten")
	}
	t = &tail{end: blockBytes}
	for at := blockBytes; at < tailBytes; at += blockBytes {
		batch, size := decodeRecord(content[at:])
		if len(batch) == 0 || batch[0].Index <= after {
			continue
		}
		// Only the last record can be torn. Rot in that one cannot be told from a write that was never acknowledged.
		if next := after + uint64(len(entries)) + 1; batch[0].Index != next {
			return nil, nil, fmt.Errorf("entry %d is missing", next)
		}
		entries, t.end = append(entries, batch...), at+size
	}
	if t.file, err = os.OpenFile(path, os.O_WRONLY|syscall.O_DSYNC, 0); err != nil {
		return nil, nil, err
	}
	// What was read may be only in memory, after a kill or a failed write, and a mere sync would skip the latter.
	if _, err := t.file.WriteAt(content, 0); err != nil && !errors.Is(err, syscall.ENOSPC) {
		t.file.Close()
		return nil, nil, err
	}
	return t, entries, nil
}

// add writes a record, and reports whether there was room for it.
func (t *tail) add(entries []*raft.Log) (fits bool, err error) {
	record, err := encodeRecord(entries)
	if err != nil || t.end+len(record) > tailBytes {
		return false, err
	}
	if _, err := t.file.WriteAt(record, int64(t.end)); err != nil {
		return false, err
	}
	t.end += len(record)
	return true, nil
}

// seal leaves no room until the next rewind.
func (t *tail) seal() { t.end = tailBytes }

// rewind lets new records overwrite those that are there, which must all be spent.
func (t *tail) rewind() { t.end = blockBytes }

// erase removes the spent records, which would count again if the log before them were shortened.
func (t *tail) erase() error {
	_, err := t.file.WriteAt(make([]byte, tailBytes-blockBytes), blockBytes)
	return err
}

func encodeRecord(entries []*raft.Log) ([]byte, error) {
	var body []byte
	if err := codec.NewEncoderBytes(&body, &entryCodec).Encode(entries); err != nil {
		return nil, err
	}
	record := append(make([]byte, 0, wholeBlocks(recordHeadBytes+len(body))), recordMark...)
	record = binary.BigEndian.AppendUint32(record, uint32(len(body)))
	record = binary.BigEndian.AppendUint32(record, crc32.ChecksumIEEE(body))
	return append(record, body...)[:cap(record)], nil
}

// decodeRecord returns nothing unless data begins with a whole record.
func decodeRecord(data []byte) (entries []*raft.Log, size int) {
	head, marked := bytes.CutPrefix(data, []byte(recordMark))
	length, checksum := int(binary.BigEndian.Uint32(head)), binary.BigEndian.Uint32(head[4:])
	if !marked || length > len(data)-recordHeadBytes {
		return nil, 0
	}
	body := data[recordHeadBytes:][:length]
	if crc32.ChecksumIEEE(body) != checksum || codec.NewDecoderBytes(body, &entryCodec).Decode(&entries) != nil {
		return nil, 0
	}
	return entries, wholeBlocks(recordHeadBytes + length)
}

func wholeBlocks(size int) int { return (size + blockBytes - 1) / blockBytes * blockBytes }
