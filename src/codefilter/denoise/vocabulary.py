"""The English and Chinese words by which the local judge reads a task."""

# Each cue is an English pattern for whole words and a Chinese one for anywhere in a sentence.
CUES = {
    "failure": (
        r"fail\w*|errors?|broken?|breaks?|crash\w*|wrong|red|bugs?|debug|hangs?|stuck|regress\w*",
        "失败|报错|错误|出错|崩溃|异常|挂了|没过|不通过|没通过|未通过|排查|卡住",
    ),
    "work": (
        r"fix\w*|implement|add|refactor|write|update|upgrade|rename|remove|migrate|changed?|make|bump|resolve"
        r"|commit",
        "修复|修好|解决|实现|添加|增加|重构|修改|更新|升级|迁移|删除|提交",
    ),
    "outcome": (
        r"pass(?:e[sd]|ing)?|green|succe\w+|works?|working|ok|okay|results?|status|summar\w+|went|finish\w*|complete\w*"
        r"|(?:re)?run|ran|(?:re)?build|compiles?|install|deploy|problems?|issues?|^test",
        "通过|成功|结果|总结|摘要|运行|执行|跑|构建|编译|安装|部署|完成|测试一下|问题",
    ),
    "skips": (r"skip\w*|todos?|ignored|xfail\w*", "跳过|忽略"),
    "warnings": (r"warn\w*|deprecat\w+|lint\w*", "警告|告警|弃用"),
    "fastest": (r"fastest|quickest|shortest|least time", "最快|最短|最少"),
    "slowest": (r"slowest|longest|most time", "最慢|最长|最久|最耗时|最多"),
    "timing": (
        r"slow(?:er|ly)?|fast(?:er)?|timings?|durations?|how long|speed|latency|took"
        r"|takes? (?:over|under|more|less)|\d+ ?ms",
        "耗时|用时|多久|多长时间|慢|速度|毫秒",
    ),
    "grouped": (
        r"files?|suites?|modules?|packages?|average|mean|median|total|sum|per|each",
        "文件|模块|套件|平均|总|每",
    ),
    "progress": (r"progress|download\w*|throughput|versions?|steps?|cached?", "进度|下载|版本|步骤|缓存"),
    "listing": (
        r"list|enumerate|every|each|per|names?|in (?:what|which) order|order of|compare|count|which (?:\w+ ){0,2}"
        r"(?:test|case|file|package|module|crate)s?|what (?:tests|files|packages|modules)"
        r"|(?:show|print|give)(?: me)? all|group|categori[sz]e|classify|sort|rank|tabulate|\d+(?:st|nd|rd|th)",
        "列出|列举|清单|列表|每个|每一|逐[个条项]|顺序|名称|名字|哪[些几个]|对比|统计|分[类组]|排序|第.{1,3}个",
    ),
    "names": (r"(?:test|case|file|package) names|names of", "(?:测试|用例|文件)的?名"),
    "output": (
        r"them|tests?|cases?|logs?|output|lines?|packages?|dependenc\w+|files|modules?|crates|steps?|requests?|rows?",
        "它们|测试|用例|日志|输出|依赖|包|文件|模块|步骤",
    ),
    "verbatim": (
        r"(?:full|whole|entire|complete|raw|exact) (?:\w+ )?(?:output|logs?)|verbatim|unabridged|every line"
        r"|(?:not|n't|never) (?:omit|truncate|shorten|cut|filter|summari[sz]e)|keep (?:everything|all)",
        "完整的?(?:输出|日志)|全部(?:输出|日志)|原样|原始(?:输出|日志)|不要(?:省略|截断|删|过滤)|保留(?:全部|所有)",
    ),
    "inquiry": (
        r"^(?:did|do|does|is|are|was|were|has|have|what|which|how|when|where|who)|check|confirm|verify|tell|show|report|see",
        "是否|吗|么|哪|多少|有没有|确认|检查|看看|查看|告诉|如何|怎样",
    ),
}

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
"""
CHINESE_STOP_WORDS = (
    "请问|帮我|帮忙|麻烦|一下|一遍|相关|有关|关于|所有|全部|测试|用例|单元|是不是|有没有|为什么|为何|什么|怎么样|怎么|原因|问题"
    "|这个|这些|这次|那个|现在|已经|然后|继续|可以|需要|我们|项目|代码|依赖|日志|输出|找出|情况|正常|顺利|重新|几个|部分|方面"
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
