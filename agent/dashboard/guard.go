package dashboard

import (
	"crypto/subtle"
	"net/http"
	"net/url"
	"strings"
)

// The page loads nothing from elsewhere, and no string in it can become markup or code.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

var protectiveHeaders = map[string]string{
	"Content-Security-Policy":      contentPolicy,
	"Cache-Control":                "no-store",
	"Cross-Origin-Opener-Policy":   "same-origin",
	"Cross-Origin-Resource-Policy": "same-origin",
	"Referrer-Policy":              "same-origin",
	"X-Content-Type-Options":       "nosniff",
}

// guard passes on the requests whose path starts with the secret, without it.
// The secret is not kept in a cookie, since browsers send a host's cookies to all of its ports.
func guard(secret string, next http.Handler) http.Handler {
	inner := http.StripPrefix("/"+secret, next)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for name, value := range protectiveHeaders {
			w.Header().Set(name, value)
		}
		given, _, hasSlash := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
		switch {
		case !namesLoopback(r.Host):
			http.Error(w, "The dashboard answers only as localhost or a loopback address.", http.StatusForbidden)
		case fromOtherOrigin(r):
			http.Error(w, "The dashboard answers only its own page.", http.StatusForbidden)
		case subtle.ConstantTimeCompare([]byte(given), []byte(secret)) != 1:
			http.Error(w, "Open the whole link that `covey ui` printed. Each run prints a new one.", http.StatusForbidden)
		case !hasSlash:
			http.Redirect(w, r, "/"+secret+"/", http.StatusFound)
		default:
			inner.ServeHTTP(w, r)
		}
	})
}

// namesLoopback refuses a foreign name that was pointed at this host.
// Any port will do, since a tunnel's differs from the listener's.
func namesLoopback(host string) bool {
	name := (&url.URL{Host: host}).Hostname()
	return strings.EqualFold(name, "localhost") || isLoopback(name)
}

func fromOtherOrigin(r *http.Request) bool {
	if origin := r.Header.Get("Origin"); origin != "" && origin != "http://"+r.Host {
		return true
	}
	switch r.Header.Get("Sec-Fetch-Site") {
	case "", "none", "same-origin":
		return false
	}
	// A link may be followed from another page, such as a terminal in a browser.
	return r.Method != http.MethodGet || r.Header.Get("Sec-Fetch-Dest") != "document"
}
