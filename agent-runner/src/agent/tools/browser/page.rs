//! The functions that run beside a page. `numbered` lasts as long as the document, so a number keeps its meaning.

/// The visible text, with each link, button and field numbered where it stands.
pub const READ: &str = r#"function () {
    const MAX = 500000;
    const ROLES = ['button', 'checkbox', 'combobox', 'link', 'menuitem', 'option', 'radio', 'switch', 'tab'];
    const numbered = globalThis.numbered ??= new Map();
    const short = (text, most) => String(text ?? '').replace(/\s+/g, ' ').trim().slice(0, most);
    const quoted = text => JSON.stringify(short(text, 200));
    let out = '', long = false, deep = false;

    const kind = it => {
        const [tag, role] = [it.localName, it.getAttribute('role')];
        if (tag == 'input') return ['submit', 'reset', 'image'].includes(it.type) ? 'button' : it.type;
        if (['select', 'textarea', 'button'].includes(tag)) return tag;
        if (tag == 'a' && it.hasAttribute('href')) return 'link';
        if (it.contentEditable == 'true') return 'textarea';
        if (ROLES.includes(role)) return role;
        return tag == 'summary' || it.hasAttribute('onclick') ? 'button' : null;
    };
    const describe = (it, what) => {
        if (!numbered.has(it)) numbered.set(it, numbered.size + 1);
        const field = it.matches('input, select, textarea');
        const name = it.ariaLabel || it.title || field && (it.labels?.[0]?.innerText || it.placeholder || it.name);
        const parts = [`[${numbered.get(it)}]`, `<${what}`, name && quoted(name)];
        if (it.localName == 'select') {
            const options = [...it.options].slice(0, 50).map(option => quoted(option.label));
            if (it.options.length > 50) options.push(`and ${it.options.length - 50} more`);
            parts.push(`= ${quoted(it.selectedOptions[0]?.label)} of ${options.join(', ')}`);
        } else if (what == 'checkbox' || what == 'radio') {
            parts.push(it.checked || it.ariaChecked == 'true' ? 'on' : 'off');
        } else if (field && it.value) {
            parts.push(what == 'password' ? 'filled' : `= ${quoted(it.value)}`);
        }
        parts.push(what == 'link' && short(it.getAttribute('href'), 100), it.disabled && 'disabled');
        return ` ${parts.filter(Boolean).join(' ')}> `;
    };
    const walk = (node, depth, visible) => {
        if (out.length > MAX) return long = true;
        if (depth > 500) return deep = true;
        if (node.nodeType == Node.TEXT_NODE && visible) out += node.data.slice(0, MAX + 1).replace(/\s+/g, ' ');
        if (node.nodeType != Node.ELEMENT_NODE) return;
        const { display, visibility } = getComputedStyle(node);
        if (display != 'contents' && !node.checkVisibility()) return;
        const gap = display == 'table-cell' ? ' ' : node.localName == 'br' || !/^(inline|contents)/.test(display) ? '\n' : '';
        const what = visibility == 'visible' && kind(node);
        out += gap + (what ? describe(node, what) : '') + (node.localName == 'img' ? short(node.alt, 200) : '');
        const slotted = node.localName == 'slot' && node.assignedNodes().length && node.assignedNodes();
        const inside = node.contentDocument ?? node.shadowRoot ?? node;
        if (!node.matches('select, textarea')) {
            for (const child of slotted || inside.childNodes) walk(child, depth + 1, visibility == 'visible');
        }
        out += gap;
    };
    if (document.documentElement) walk(document.documentElement, 0, true);
    const text = out.slice(0, MAX).split('\n').map(line => short(line, MAX)).filter(Boolean).join('\n');
    const notes = (deep ? '\n[what is nested over 500 levels deep is left out]' : '')
        + (long || /\S/.test(out.slice(MAX)) ? `\n[the page is over ${MAX} characters; the rest is left out]` : '');
    return `${short(document.title, 200)}\n${short(location.href, 500)}\n\n${text}${notes}`.toWellFormed();
}"#;

/// The start of a function whose first argument numbers an element. There is one tab, so all opens in it.
macro_rules! on_element {
    ($body:literal) => {
        concat!(
            "function (number, text) {
                const it = [...globalThis.numbered?.keys() ?? []][number - 1];
                if (!it?.isConnected) throw `the page has no element ${number}; read it again`;
                if (it.disabled) throw `element ${number} is disabled`;
                for (const opener of [it.closest('a'), it.form]) {
                    if (opener?.getAttribute('target') == '_blank') opener.setAttribute('target', '_self');
                }
                it.scrollIntoView({ block: 'center' });
                it.focus();",
            $body,
            "}"
        )
    };
}

pub const CLICK: &str = on_element!(
    "for (const name of ['pointerdown', 'mousedown', 'pointerup', 'mouseup', 'click']) {
        it.dispatchEvent(new PointerEvent(name, { bubbles: true, cancelable: true, composed: true }));
    }"
);

/// Replaces what the field holds.
pub const TYPE: &str = on_element!(
    "const changed = name => it.dispatchEvent(new Event(name, { bubbles: true }));
    if (it.localName == 'select') {
        const option = [...it.options].find(option => option.label.trim() == text || option.value == text);
        if (!option) throw `element ${number} has no such option`;
        option.selected = true;
        changed('input');
    } else if (!it.matches(':read-write, [type=range], [type=color]')) {
        throw `element ${number} takes no text; click it instead`;
    } else if (/^(date|time|month|week|range|color)/.test(it.type)) {
        it.value = text;
        changed('input');
    } else {
        it.ownerDocument.execCommand('selectAll');
        it.ownerDocument.execCommand(text ? 'insertText' : 'delete', false, text);
    }
    changed('change');"
);
