package settings

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"covey/placement"
	"covey/placement/files"
	"covey/transport"
)

const (
	day = 24 * time.Hour
	// Any shorter, and an election would count as the loss of every node.
	minLostAfter = time.Second
	// Certificates state their times in whole seconds, and renew well before the end.
	minCertLifetime = 2 * time.Second
	// A file has to last from its upload until the apply that follows.
	minKeepFiles = time.Second
)

// A host name needs a letter, so that a bare port or a mistyped IP address is not one.
var hostName = regexp.MustCompile(`^[\w.-]*[A-Za-z][\w.-]*$`)

func asTyped(text string) (string, error) { return text, nil }
func trimmed(text string) (string, error) { return strings.TrimSpace(text), nil }

func orOff(parse func(string) (string, error)) func(string) (string, error) {
	return func(text string) (string, error) {
		if strings.EqualFold(text, "off") {
			return "", nil
		}
		return parse(text)
	}
}

func whole[T int | int64 | uint64](least, most int64) func(string) (T, error) {
	return func(text string) (T, error) {
		n, err := files.ParseWhole(text, least, most)
		return T(n), err
	}
}

func atLeast(least time.Duration) func(string) (time.Duration, error) {
	return func(text string) (time.Duration, error) {
		d, err := files.ParseDuration(text)
		if err == nil && d < least {
			return 0, fmt.Errorf("%s is too short; write at least %s", d, least)
		}
		return d, err
	}
}

func formatCores(milli int64) string {
	return strconv.FormatFloat(float64(milli)/placement.Milli, 'f', -1, 64)
}

func formatSize(mib int64) string { return fmt.Sprintf("%dm", mib) }

func parseLabel(key, text string) (string, error) { return text, placement.ValidateLabel(key, text) }

func oneOf(text string, words ...string) (string, error) {
	word := strings.ToLower(strings.TrimSpace(text))
	if !slices.Contains(words, word) {
		return "", fmt.Errorf("%.80q is not known; write one of %s", text, strings.Join(words, ", "))
	}
	return word, nil
}

func parseVoter(text string) (never bool, err error) {
	word, err := oneOf(text, "auto", "never")
	return word == "never", err
}

func formatVoter(bool) string { return "never" } // "auto" is the zero value, which has no text

func parseLogLevel(text string) (string, error) {
	if strings.EqualFold(text, "warning") {
		return "warn", nil
	}
	return oneOf(text, "trace", "debug", "info", "warn", "error", "off")
}

func parseURL(text string) (string, error) {
	if u, err := url.Parse(text); err != nil || u.Host == "" || (u.Scheme != "http" && u.Scheme != "https") {
		return "", errors.New("that is not a URL; write one that starts with http:// or https://") // not quoted: it may hold a password
	}
	return text, nil
}

// splitAddress reads HOST, HOST:PORT or :PORT. The part that is left out is empty.
func splitAddress(text string) (host, port string, err error) {
	text = strings.TrimSpace(text)
	if host, port, err = net.SplitHostPort(text); err != nil {
		host, port = strings.TrimSuffix(strings.TrimPrefix(text, "["), "]"), ""
	}
	_, ipErr := netip.ParseAddr(host)
	number, portErr := strconv.ParseUint(cmp.Or(port, "0"), 10, 16)
	if portErr != nil || (host != "" && ipErr != nil && !hostName.MatchString(host)) {
		return "", "", fmt.Errorf("%.80q is not an address; write HOST or HOST:PORT, such as host-a:%d, with a port up to 65535", text, transport.DefaultPort)
	}
	if port != "" {
		port = strconv.FormatUint(number, 10)
	}
	return host, port, nil
}

func parseBind(text string) (string, error) {
	host, port, err := splitAddress(text)
	return net.JoinHostPort(cmp.Or(host, "0.0.0.0"), cmp.Or(port, strconv.Itoa(transport.DefaultPort))), err
}

func parseListener(text string) (string, error) {
	host, port, err := splitAddress(text)
	if err == nil && port == "" {
		return "", fmt.Errorf("%.80q has no port; write HOST:PORT, or :PORT for all interfaces", text)
	}
	return net.JoinHostPort(host, port), err
}

// splitReachable is splitAddress for an address that others connect to.
func splitReachable(text string) (host, port string, err error) {
	if host, port, err = splitAddress(text); err != nil {
		return "", "", err
	}
	if ip, _ := netip.ParseAddr(host); host == "" || ip.IsUnspecified() || port == "0" {
		return "", "", fmt.Errorf("nothing can connect to %.80q; write a host's own name or address, and a port above 0", text)
	}
	return host, port, nil
}

func parseSeed(text string) (string, error) {
	host, port, err := splitReachable(text)
	return net.JoinHostPort(host, cmp.Or(port, strconv.Itoa(transport.DefaultPort))), err
}

func parseAdvertise(text string) (string, error) {
	host, port, err := splitReachable(text)
	if port == "" {
		return host, err
	}
	return net.JoinHostPort(host, port), err
}
