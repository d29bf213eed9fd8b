"""The words by which a task is read for what it asks about. Names and quoted text count in any language."""

LINTERS = r"\w*lint\w*|phpcs|rubocop|flake8|ruff|clippy|checkstyle|shellcheck"

# Each cue is an English pattern for whole words and a Chinese one for anywhere in a sentence.
CUES = {
    "failure": (
        r"fail\w*|errors?|broken?|breaks?|crash\w*|wrong|red|bugs?|debug|hangs?|stuck|regress\w*",
        "失败|报错|错误|出错|崩溃|异常|挂了|没过|不通过|没通过|未通过|排查|卡住",
    ),
    "work": (
        r"fix\w*|implement|add|refactor|write|update|upgrade|rename|remove|migrate|changed?|make|bump|resolve"
        r"|commit|create|clean|address|silence|get rid|eliminate|get \S+ (?:to pass|passing|green)",
        "修复|修好|解决|实现|添加|增加|重构|修改|更新|升级|迁移|删除|提交",
    ),
    "skips": (r"skip\w*|todos?|ignored|xfail\w*", "跳过|忽略"),
    "warnings": (rf"warn\w*|deprecat\w+|{LINTERS}", "警告|告警|弃用"),
    "fastest": (r"fastest|quickest|shortest|least time", "最快|最短|最少"),
    "slowest": (r"slowest|longest|most time", "最慢|最长|最久|最耗时|最多"),
    "timing": (
        r"slow(?:er|ly)?|fast(?:er)?|timings?|durations?|how long|speeds?|latency|took"
        r"|takes? (?:over|under|more|less)|\d+ ?ms",
        "耗时|用时|多久|多长时间|慢|速度|毫秒",
    ),
    "grouped": (
        r"files?|suites?|modules?|packages?|average|mean|median|total|sum|per|each",
        "文件|模块|套件|平均|总|每",
    ),
    "progress": (
        r"progress(?! bar)|throughput|(?:was|were|got|been|is being) (?:\w+ )?(?:download|install|compil|fetch|cach)ed"
        r"|(?:installed|downloaded|compiled) (?:packages|dependencies|versions|crates|files)",
        "进度(?!条)|(?:下载|安装|编译)了(?:哪些|什么)",
    ),
    "listing": (
        r"(?:^|(?<=and )|(?<=then )|(?<=please )|(?<=you ))(?:list|enumerate|group|categori[sz]e|classify|tabulate)"
        r"|in (?:what|which) order|wh(?:ich|at) (?:test|case|spec)s?|(?:show|print|give)(?: me)? (?:all|every|each)"
        r"|(?:test|case) names|names of (?:\w+ ){0,3}tests",
        "列出|列举|清单|顺序|哪[些几个](?:测试|用例)|分[类组]|(?:测试|用例)的?名",
    ),
    "tests": (r"tests?|cases?|specs?", "测试|用例"),
    "inquiry": (
        r"^(?:did|do|does|is|are|was|were|has|have|what|which|how|when|where|who)|check|confirm|verify|tell|show|report|see",
        "是否|吗|么|哪|多少|有没有|确认|检查|看看|查看|告诉|如何|怎样",
    ),
}

# A request for the output as it is. A pattern is compiled only if the task holds one of the strings beside it.
FULL_OUTPUT = (
    (
        ("output", "log"),
        r"(?:^|[.,;:!?\n] ?|\b(?:show|give|print|paste|see|need|want|keep|return|read|send|include|with)\b[\w ]{0,20}?)"
        r"\b(?:the )?(?:full|whole|entire|complete|raw|exact|unfiltered|untruncated|all(?: of)?(?: the)?) (?:\w+ )?"
        r"(?:output|logs?)\b(?! (?:in the|on the|page|panel|view|file|level|format|path|director|folder|message))"
        r"|\b(?:output|logs?) (?:in full|as is|unchanged|uncut)",
    ),
    (
        ("verbatim", "unabridged", "every line"),
        r"\b(?:verbatim|unabridged|(?:show|keep|print|see)(?: me)? every line)\b",
    ),
    (
        ("omit", "truncat", "shorten", "cut", "filter", "summari", "keep "),
        r"(?:(?:not|n't|never) (?:omit|truncate|shorten|cut|filter|summari[sz]e)|keep (?:everything|all))"
        r"(?: (?:it|anything|(?:the |any )?(?:\w+ )?(?:output|logs?|lines)))?(?: please)?(?:[.,;!\n]|$)",
    ),
    (
        ("完整", "全部", "原", "不要", "保留"),
        "(?:完整的?|全部|原始)(?:输出|日志)|原样|不要(?:省略|截断|过滤)|保留(?:全部|所有)",
    ),
    (("complet", "complèt"), r"(?:salida|saída|sortie|registros?|journal|logs?|output) compl[eè]t"),
    (("ausgabe", "log"), r"(?:vollständige|komplette|gesamte|ganze)[ns]? (?:ausgabe|log)\b"),
    (("вывод", "лог"), r"(?:полный|весь) (?:вывод|лог)|(?:вывод|лог) (?:полностью|целиком)"),
    (
        ("出力", "ログ", "전체"),
        "(?:完全な|すべての|全ての)(?:出力|ログ)|(?:出力|ログ)を?(?:全文|すべて|全部)|전체 (?:출력|로그)",
    ),
)

# These words name nothing in a log.
STOP_WORDS = """
a about actually after again ago ahead all already also am an and any anything are as at back be because been before
being both but by can cause check ci code command confirm continue could current did didn do does doesn don done else
everything few find fine first five for four from get give go going good got had happen happened has have help here how
i if in into is isn issue it its job just keep know last latest let like ll long look many may me more most much must my
need new next no not now of off on once one only or our out over pipeline please problem proceed project properly re
really reason related repo report right root script see should show so some still such suite sure take tell ten test
testing than thank that the their them then there these they thing think this those three through time to too top try
two unit up us use ve verify want was way we well were what when where whether which while who why will with without
would yes yet you your case dependency dependencies log output line package file module pytest jest vitest unittest
cargo npm pip node python travis github great nice cool perfect alright hey hi nothing something whole entire full
pass passed passing green run ran build built rebuild compile install result status summary work working ok okay success
successful went finish complete error failed failure warning exception exit lgtm ship expected actual steps
el la los las del por para con que una les des est pas une der die das und ist nicht bitte
"""
CHINESE_STOP_WORDS = (
    "请问|帮我|帮忙|麻烦|一下|一遍|相关|有关|关于|所有|全部|测试|用例|单元|是不是|有没有|为什么|为何|什么|怎么样|怎么|原因|问题"
    "|这个|这些|这次|那个|现在|已经|然后|继续|可以|需要|我们|项目|代码|依赖|日志|输出|找出|情况|正常|顺利|重新|几个|部分|方面"
    "|通过|成功|结果|运行|执行|构建"
    "|[请的了都并和与及或是在把我你它们这那有也还再就吧呢啊下个三两五十好过对]"
)

# Tests are mostly named in English whatever language the task is in. Words in a row stand for each other.
SYNONYMS = """
login logon signin auth authentication 登录 登陆 认证 鉴权
logout signout 登出 注销
signup register registration 注册
password 密码
permission authorization role 权限
user account 用户 账户 账号
payment pay billing 支付 付款
refund 退款
order 订单
cart basket 购物车
checkout 结账 结算
invoice 发票
discount coupon 折扣 优惠
shipping delivery 物流 配送 运费 发货
inventory stock 库存
catalog product 商品 目录
search 搜索 检索
cache 缓存
database db sql 数据库
upload 上传
export 导出
import 导入
email mail 邮件
notification 通知
session 会话
retry retries 重试
timeout 超时
config configuration setting 配置
serialise serialize 序列化
validate validation 校验
parse parser 解析
coverage cover 覆盖率
loss 损失
accuracy acc 准确率
train 训练
"""
