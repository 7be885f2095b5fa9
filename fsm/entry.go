package fsm

import (
	"bytes"
	"encoding/json"
	"fmt"
)

// entryFormat is the version of the log's entries.
const entryFormat = 1

// entry is one raft log entry. Its Txns apply in order, each on its own.
type entry struct {
	Format int   `json:"format"`
	Txns   []Txn `json:"txns"`
}

// EncodeEntry returns the log entry that holds the Txns.
func EncodeEntry(txns []Txn) ([]byte, error) {
	return json.Marshal(entry{Format: entryFormat, Txns: txns})
}

func decodeEntry(data []byte) ([]Txn, error) {
	var decoded entry
	err := json.Unmarshal(data, &decoded)
	// A later format may not fit this struct, so its number is looked at before the error.
	if decoded.Format > entryFormat {
		return nil, fmt.Errorf("log entry of format %d, %w (this one knows %d)", decoded.Format, ErrNewerFormat, entryFormat)
	}
	if err != nil || decoded.Format < 1 {
		return nil, invalid("unreadable log entry")
	}
	return decoded.Txns, nil
}

func decodeCommand(kind string, body []byte) (Command, error) {
	create, known := commands[kind]
	if !known {
		return nil, fmt.Errorf("command %q, %w", kind, ErrNewerFormat)
	}
	command := create()
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(command); err != nil {
		return nil, invalid("unreadable %s command: %v", kind, err)
	}
	return command, nil
}
