package jinja

import (
	"html"
	"net/url"
	"slices"
	"strings"

	"orch/internal/salt/pyregex"
	"orch/internal/salt/value"
)

func htmlFilters(t table) {
	t.define("escape|e|forceescape(value)", func(c *call) any { return html.EscapeString(c.printed(0)) })
	t.define("striptags(value)", timed(func(c *call) any {
		text, _, err := must(c.compile(`<!--.*?-->|<[^>]*>`, pyregex.DotAll)).Sub("", c.printed(0), MaxItems)
		return html.UnescapeString(strings.Join(strings.Fields(must(text, err)), " "))
	}))
	t.define("urlencode(value)", urlEncode)
	t.define("urlize(value, trim_url_limit=None, nofollow=False, target=None, rel=None)", timed(urlize))
	t.define("xmlattr(d, autospace=True)", func(c *call) any {
		var out strings.Builder
		for key, item := range c.dict(0).All() {
			if c.spend(1); item != nil && !isUndefined(item) {
				c.add(&out, " "+html.EscapeString(c.text(key))+`="`+html.EscapeString(c.text(item))+`"`)
			}
		}
		if c.flag(1) {
			return out.String()
		}
		return strings.TrimPrefix(out.String(), " ")
	})
	t.define("xml(value)", func(c *call) any {
		if c.dict(0).Len() != 1 {
			c.refuse(0, "a dict with one key, for the root element,")
		}
		var out strings.Builder
		out.WriteString(`<?xml version="1.0" ?>` + "\n")
		for name, content := range c.dict(0).All() {
			c.writeElement(&out, c.text(name), content, 0)
		}
		return out.String()
	})
}

func urlEncode(c *call) any {
	pairs := c.args[0]
	if dict, ok := pairs.(*value.Dict); ok {
		pairs = value.Tuple(c.dictItems(dict))
	} else if !isCollection(pairs) {
		return strings.NewReplacer("+", "%20", "%2F", "/").Replace(url.QueryEscape(c.printed(0)))
	}
	return c.joinItems(c.items(pairs), "&", func(pair any) string {
		return c.joinItems(c.items(pair), "=", func(part any) string { return url.QueryEscape(c.text(part)) })
	})
}

// urlize links the web and mail addresses in a text.
func urlize(c *call) any {
	const (
		host    = `[\w%-]+(?:\.[\w%-]+)*`
		address = `(?:(?:https?://|www\.)` + host + `|` + host + `\.(?:com|net|org|edu|gov|info|int|mil))(?::\d+)?(?:[/?#]\S*?)?`
		link    = `(?:^|(?<=[\s(])|(?<=&lt;))(?:(` + address + `)|(?:mailto:)?([^\s@:(]+@\w[\w.-]*\.\w+))(?=(?:[).,]|&gt;)*(?:\s|$))`
	)
	relations := []string{"noopener"}
	if c.flag(2) {
		relations = append(relations, "nofollow")
	}
	if c.given(4) {
		relations = append(relations, strings.Fields(c.str(4))...)
	}
	slices.Sort(relations)
	attributes := ` rel="` + html.EscapeString(strings.Join(slices.Compact(relations), " ")) + `"`
	if c.given(3) {
		attributes += ` target="` + html.EscapeString(c.str(3)) + `"`
	}
	var out strings.Builder
	text, done := html.EscapeString(c.printed(0)), 0
	for _, match := range must(must(c.compile(link, pyregex.IgnoreCase)).FindAll(text, MaxItems)) {
		start, end := match.Span()
		c.add(&out, text[done:start])
		done = end
		if mail, found := match.Group(2); found {
			c.add(&out, `<a href="mailto:`+mail+`">`+mail+"</a>")
			continue
		}
		shown, target := text[start:end], text[start:end]
		if !strings.Contains(target, "://") {
			target = "https://" + target
		}
		if c.given(1) && c.length(shown) > c.int(1) {
			shown = c.slice(shown, [3]any{1: c.args[1]}).(string) + "..."
		}
		c.add(&out, `<a href="`+target+`"`+attributes+">"+shown+"</a>")
	}
	return out.String() + text[done:]
}

// writeElement is Salt's XML: a list repeats its element, and a dict's scalars are attributes.
func (r *renderer) writeElement(out *strings.Builder, name string, content any, depth int) {
	checkDepth(depth)
	r.spend(stepsPerCall)
	escape := func(v any) string {
		return strings.ReplaceAll(strings.ReplaceAll(html.EscapeString(r.text(v)), "&#34;", "&quot;"), "&#39;", "'")
	}
	margin := strings.Repeat(" ", depth)
	dict, isDict := content.(*value.Dict)
	if items, isList := sequence(content); isList {
		for _, item := range items {
			if _, nested := sequence(item); nested {
				fail("cannot write a list of lists as XML")
			}
			r.writeElement(out, name, item, depth)
		}
		return
	} else if !isDict {
		r.add(out, margin+"<"+name+">"+escape(content)+"</"+name+">\n")
		return
	}
	var children strings.Builder
	r.add(out, margin+"<"+name)
	for key, item := range dict.All() {
		if isCollection(item) {
			r.writeElement(&children, r.text(key), item, depth+1)
		} else {
			r.add(out, " "+r.text(key)+`="`+escape(item)+`"`)
		}
	}
	if children.Len() == 0 {
		r.add(out, "/>\n")
	} else {
		r.add(out, ">\n"+children.String()+margin+"</"+name+">\n")
	}
}
