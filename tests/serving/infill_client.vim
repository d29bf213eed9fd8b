" A minimal Vim client of llama.cpp's /infill route, for tests. It is not llama.vim, but sends the same fields.
" It shows a completion after each keystroke, and Tab inserts its first line. Set g:infill_url first.

let s:completion = ''

function! s:complete() abort
    let l:row = line('.')
    let l:before = strpart(getline('.'), 0, col('.') - 1)
    let l:after = [strpart(getline('.'), col('.') - 1)] + getline(l:row + 1, l:row + 64)
    let l:request = #{id_slot: 0, prompt: l:before, n_indent: indent('.'), n_predict: 128, stop: [], stream: v:false}
    let l:request.input_prefix = join(getline(max([1, l:row - 256]), l:row - 1), "\n") .. "\n"
    let l:request.input_suffix = join(l:after, "\n") .. "\n"
    " Editors offer the text around the cursor as a snippet too.
    let l:request.input_extra = [#{filename: expand('%'), text: join(getline(1, '$'), "\n") .. "\n", time: reltime()}]
    call extend(l:request, #{top_k: 40, top_p: 0.9, samplers: ['top_k', 'top_p', 'infill'], cache_prompt: v:true})
    call extend(l:request, #{t_max_prompt_ms: 500, t_max_predict_ms: 250, response_fields: ['content']})

    let l:curl = 'curl --silent --header "Content-Type: application/json" --data @- ' .. shellescape(g:infill_url)
    let s:completion = matchstr(json_decode(system(l:curl, json_encode(l:request))).content, "^[^\n]*")
    call popup_atcursor(s:completion, #{moved: 'any'})
endfunction

function! s:accept() abort
    return s:completion
endfunction

autocmd TextChangedI * call s:complete()
inoremap <expr> <Tab> <SID>accept()
