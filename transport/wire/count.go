package wire

import (
	"encoding/json"
	"strings"
)

// Count is how many there are to be, such as "8", or a step from how many there are, such as "+2" or "-1".
type Count string

// UnmarshalJSON also takes a number. One below zero is refused, since a script
// whose arithmetic gave -1 did not mean a step down.
func (c *Count) UnmarshalJSON(data []byte) error {
	text := string(data)
	if strings.Trim(text, "0123456789") == "" {
		*c = Count(text)
		return nil
	}
	if json.Unmarshal(data, (*string)(c)) != nil {
		return Errorf(CodeInvalid, `%.40s is not a count; give a whole number, 0 or more, or a string such as "+2" or "-1"`, text)
	}
	return nil
}
