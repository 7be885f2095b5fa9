package transport

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"strings"
	"testing"
	"time"

	"covey/transport/wire"
)

func TestRenewalTakesOnlyTheNodesOwnCertificate(t *testing.T) {
	mesh, key, who := newTestMesh(), must(NewKey()), Identity{Node: "a", Role: wire.RoleMember}
	public, now := must(PublicKey(key)), time.Now().Truncate(time.Second)
	c := must(NewCredentials(mesh.CertDER, must(mesh.Issue(who, public, "old.example", now, time.Hour)), key))
	for name, cert := range map[string][]byte{
		"junk":           []byte("junk"),
		"the CA's":       mesh.CertDER,
		"another mesh's": must(newTestMesh().Issue(who, public, "", now, time.Hour)),
		"another key's":  must(mesh.Issue(who, must(PublicKey(must(NewKey()))), "", now, time.Hour)),
		"another node's": must(mesh.Issue(Identity{Node: "b", Role: who.Role}, public, "", now, time.Hour)),
	} {
		if c.Renew(cert) == nil {
			t.Errorf("took %s certificate", name)
		}
	}
	for _, host := range []string{"new.example", "new.example:7700", "192.0.2.1", "[2001:db8::1]:7700", "fe80::1%eth0", "host_1"} {
		if err := c.Renew(must(mesh.Issue(who, public, host, now, 2*time.Hour))); err != nil || !c.Covers(host) || c.Covers("old.example") {
			t.Errorf("renewal for %s: %v", host, err)
		}
	}
	if issued, expires := c.Validity(); !issued.Equal(now) || !expires.Equal(now.Add(2*time.Hour)) || c.Identity() != who {
		t.Errorf("%v is valid from %v to %v", c.Identity(), issued, expires)
	}
	if _, err := mesh.Issue(Identity{Node: "a", Role: wire.RoleOperator}, public, "", now, time.Hour); err == nil {
		t.Error("an operator got a certificate")
	}
}

func TestDialChecksMeshAndNodeButNotDates(t *testing.T) {
	mesh := newTestMesh()
	address := serve(t, mesh.nodeSince("a", wire.RoleMember, time.Now().AddDate(-5, 0, 0)), nil).Addr().String()
	b := mesh.nodeSince("b", wire.RoleMember, time.Now().AddDate(5, 0, 0))
	conn := must(b.Dial(t.Context(), ProtocolRaft, address, "a"))
	defer conn.Close()
	if got := heard(conn); got != "covey-raft/1 b" {
		t.Errorf("heard %q", got)
	}
	if _, err := b.Dial(t.Context(), ProtocolRaft, address, "c"); err == nil || !strings.Contains(err.Error(), "another node answers") {
		t.Errorf("expecting another node gave %v", err)
	}
	if _, err := newTestMesh().node("b", wire.RoleMember).Dial(t.Context(), ProtocolNode, address, ""); !errors.Is(err, ErrForeignMesh) {
		t.Errorf("another mesh's node got %v", err)
	}
}

func TestOrdinaryClientsCanVerifyANode(t *testing.T) {
	mesh := newTestMesh()
	address := serve(t, mesh.node("a", wire.RoleMember), nil).Addr().String()
	roots := x509.NewCertPool()
	roots.AddCert(must(x509.ParseCertificate(mesh.CertDER)))
	for name, offers := range map[string][]string{"covey.internal": nil, "127.0.0.1": {"h2", "http/1.1"}} {
		conn := must(tls.Dial("tcp", address, &tls.Config{RootCAs: roots, ServerName: name, NextProtos: offers}))
		if got := heard(conn); got != "http/1.1 " {
			t.Errorf("heard %q", got)
		}
		conn.Close()
	}
	if _, err := tls.Dial("tcp", address, &tls.Config{RootCAs: roots, MaxVersion: tls.VersionTLS12}); err == nil {
		t.Error("TLS 1.2 was accepted")
	}
}
